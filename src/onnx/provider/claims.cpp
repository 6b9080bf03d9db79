#include "onnx/provider/claims.h"

#include <unordered_map>

namespace rekindle::onnx {

Claims::Claims(const Graph& graph, const std::function<std::optional<Reasons>(size_t)>& objections) {
  // A node's group is the most times that a path to it passes from a claimed node to one that is not.
  struct Source {
    size_t group;
    bool is_claimed;
  };
  std::unordered_map<std::string, Source> sources;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::optional<Reasons> reasons = objections(i);
    Source own{0, reasons && reasons->empty()};
    for (const std::string& name : node.reads()) {
      const auto found = sources.find(name);
      if (found == sources.end()) continue;
      own.group =
          std::max(own.group, found->second.group + (found->second.is_claimed && !own.is_claimed ? 1 : 0));
    }
    for (const Port& output : node.outputs) sources[output.name] = own;
    for (const std::string& reason : reasons.value_or(Reasons())) ++left[reason];
    left_count += reasons && !own.is_claimed ? 1 : 0;
    if (!own.is_claimed) continue;
    groups.resize(std::max(groups.size(), own.group + 1));
    groups[own.group].push_back(i);
  }
  groups.erase(std::remove(groups.begin(), groups.end(), std::vector<size_t>()), groups.end());
}

void Claims::give_up(const std::string& reason) {
  for (const std::vector<size_t>& group : groups) {
    left[reason] += static_cast<int>(group.size());
    left_count += static_cast<int>(group.size());
  }
  groups.clear();
}

int count_nodes(const Graph& graph) {
  int count = 0;
  for (const Node& node : graph.nodes) {
    ++count;
    for (const std::shared_ptr<Graph>& subgraph : node.subgraphs()) count += count_nodes(*subgraph);
  }
  return count;
}

}  // namespace rekindle::onnx
