// Takes a node apart where pointwise work makes its first input, or reads its first output.
#include "graph/step.h"

namespace rekindle::graph {
namespace {

bool transposes(const Program& program, const Node& node) {
  return node.as<Node::Pointwise>() != nullptr &&
         std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Operand& input) {
           const int* value = std::get_if<int>(&input);
           return value != nullptr && program.views[*value].rank() > 0 &&
                  program.views[*value].sizes.back() > 1 && program.views[*value].strides.back() > 1;
         });
}

}  // namespace

Program in_pieces_that_fuse(Program program) {
  std::vector<bool> is_made(program.views.size()), is_read(program.views.size());
  for (const Node& node : program.nodes) {
    if (node.as<Node::Reduction>() != nullptr || !can_fuse(program, node)) continue;
    const int output = node.outputs[0];
    is_made[program.buffer_of(output)] = !transposes(program, node);
    for (const Operand& input : node.inputs) {
      const int* value = std::get_if<int>(&input);
      if (value == nullptr || node.as<Node::Lookup>() != nullptr) continue;
      const int buffer = program.buffer_of(*value);
      if (program.views[buffer].count() == program.views[output].count()) is_read[buffer] = true;
    }
  }
  std::vector<Node> nodes;
  for (Node& node : program.nodes) {
    if (!node.pieces.empty() && (is_made[program.buffer_of(std::get<int>(node.inputs[0]))] ||
                                 is_read[program.buffer_of(node.outputs[0])])) {
      nodes.insert(nodes.end(), node.pieces.begin(), node.pieces.end());
    } else {
      node.pieces = {};
      nodes.push_back(std::move(node));
    }
  }
  program.nodes = std::move(nodes);
  return program;
}

}  // namespace rekindle::graph
