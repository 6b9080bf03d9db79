#include "onnx/attention_pattern.h"

#include <set>
#include <unordered_map>

namespace rekindle::onnx {
namespace {

enum Place { query, key, value, mask, query_factor, key_factor, factor, divisor, places };

struct Match {
  std::vector<Port> inputs = std::vector<Port>(places);
  std::set<size_t> nodes;
  int64_t axis = 0;
  bool is_guarded = false;  // weights that are NaN become zeros
};

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : nodes_(graph.nodes) {
    for (const Port& output : graph.outputs) ++readers_[output.name];
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const std::string& name : nodes_[i].reads()) ++readers_[name];
      for (const Port& output : nodes_[i].outputs) makers_[output.name] = i;
    }
  }

  std::optional<Match> ending_at(size_t last) const {
    if (nodes_[last].op != "MatMul") return std::nullopt;
    Match match;
    match.nodes = {last};
    match.inputs[value] = nodes_[last].inputs[1];
    const Node* softmax = weights_behind(nodes_[last].inputs[0], match);
    if (softmax == nullptr) return std::nullopt;
    match.axis = softmax->integer("axis", softmax->version < 13 ? 1 : -1);
    const Node* sum = claim(softmax->inputs[0], "Add", match);
    if (sum == nullptr) return with_scores(softmax->inputs[0], match);
    for (const int scores : {0, 1}) {
      match.inputs[mask] = sum->inputs[1 - scores];
      if (auto whole = with_scores(sum->inputs[scores], match)) return whole;
    }
    return std::nullopt;
  }

 private:
  // The node that makes the tensor, if nothing outside the pattern reads that.
  const Node* claim(const Port& port, const char* op, Match& match, int readers = 1) const {
    const auto found = makers_.find(port.name);
    if (found == makers_.end() || nodes_[found->second].op != op || readers_.at(port.name) != readers)
      return nullptr;
    match.nodes.insert(found->second);
    return &nodes_[found->second];
  }

  // PyTorch gives zeros for a query that sees no key, as the kernel does.
  const Node* weights_behind(const Port& weights, Match& match) const {
    const Node* choice = claim(weights, "Where", match);
    if (choice == nullptr) return claim(weights, "Softmax", match);
    const Node* test = claim(choice->inputs[0], "IsNaN", match);
    const std::optional<Number>& instead = choice->inputs[1].number;
    if (test == nullptr || test->inputs[0].name != choice->inputs[2].name || !instead ||
        !instead->is_always(0) || choice->inputs[1].rank() > 1)
      return nullptr;
    match.is_guarded = true;
    return claim(choice->inputs[2], "Softmax", match, 2);
  }

  Port before_scaling(const Port& scaled, Place place, Match& match) const {
    Match longer = match;
    const Node* node = claim(scaled, place == divisor ? "Div" : "Mul", longer);
    if (node == nullptr) return scaled;
    const int scale = place != divisor && node->inputs[0].number ? 0 : 1;
    if (!node->inputs[scale].number && node->inputs[scale].rank() > 1) return scaled;
    match = std::move(longer);
    match.inputs[place] = node->inputs[scale];
    return node->inputs[1 - scale];
  }

  std::optional<Match> with_scores(const Port& scores, Match match) const {
    const Node* product =
        claim(before_scaling(before_scaling(scores, divisor, match), factor, match), "MatMul", match);
    if (product == nullptr) return std::nullopt;
    const Port queries = before_scaling(product->inputs[0], query_factor, match),
               keys = before_scaling(product->inputs[1], key_factor, match);
    match.inputs[query] = queries;
    match.inputs[key] = keys;
    return match;
  }

  const std::vector<Node>& nodes_;
  std::unordered_map<std::string, int> readers_;
  std::unordered_map<std::string, size_t> makers_;
};

Node joined_node(const std::vector<Node>& nodes, const Match& match) {
  const Node& last = nodes[*match.nodes.rbegin()];
  const auto inner = std::make_shared<Graph>(Graph{{}, last.outputs, {}, {}});
  Node node{
      joined_attention,
      last.name,
      1,
      match.inputs,
      last.outputs,
      {},
      {{"axis", Numbers{match.axis}}, {"guarded", Numbers{match.is_guarded ? 1 : 0}}, {"nodes", inner}}};
  std::set<std::string> made;
  for (const size_t i : match.nodes) {
    for (const std::string& name : inner->nodes.emplace_back(nodes[i]).reads()) {
      if (made.count(name) == 0) node.captured.push_back(name);
    }
    made.insert(nodes[i].outputs[0].name);
  }
  return node;
}

}  // namespace

void join_attention(Graph& graph) {
  const Matcher matcher(graph);
  std::vector<bool> is_taken(graph.nodes.size());
  std::vector<Node> backwards;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (is_taken[i]) continue;
    for (const std::shared_ptr<Graph>& subgraph : graph.nodes[i].subgraphs()) join_attention(*subgraph);
    const std::optional<Match> match = matcher.ending_at(i);
    backwards.push_back(match ? joined_node(graph.nodes, *match) : graph.nodes[i]);
    for (const size_t member : match ? match->nodes : std::set<size_t>()) is_taken[member] = true;
  }
  graph.nodes.assign(std::make_move_iterator(backwards.rbegin()), std::make_move_iterator(backwards.rend()));
}

}  // namespace rekindle::onnx
