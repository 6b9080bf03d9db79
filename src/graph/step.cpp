#include "graph/step.h"

namespace rekindle::graph {

void Step::list_buffers(const Program& program) {
  reads.clear();
  writes.clear();
  if (node >= 0) {
    const Node& own = program.nodes[node];
    for (const Operand& input : own.inputs) {
      if (const int* value = std::get_if<int>(&input)) reads.push_back(program.buffer_of(*value));
    }
    for (const int output : own.outputs) writes.push_back(sums >= 0 ? sums : program.buffer_of(output));
  }
  if (group) {
    for (const Access& load : group->loads()) {
      if (load.buffer != sums) reads.push_back(load.buffer);
    }
    for (const Store& store : group->stores) writes.push_back(store.access.buffer);
  }
  for (std::vector<int>* list : {&reads, &writes}) {
    std::sort(list->begin(), list->end());
    list->erase(std::unique(list->begin(), list->end()), list->end());
  }
}

std::string describe(const Program& program, const Step& step) {
  std::vector<int> nodes = step.group ? step.group->nodes : std::vector<int>();
  if (step.node >= 0) nodes.push_back(step.node);
  std::sort(nodes.begin(), nodes.end());
  std::string names;
  const auto are_pieces = [&](int a, int b) { return program.nodes[a].name == program.nodes[b].name; };
  nodes.erase(std::unique(nodes.begin(), nodes.end(), are_pieces), nodes.end());
  for (const int node : nodes) names += (names.empty() ? "" : ", ") + program.nodes[node].name;
  return names;
}

}  // namespace rekindle::graph
