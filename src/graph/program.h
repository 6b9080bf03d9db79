// A network, lowered for the numbers of one call. The passes work on these, so they need no symbolic
// reasoning.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "ops/index/places.h"
#include "ops/matmul/epilogue.h"
#include "ops/pointwise/expression.h"
#include "ops/reduce/reduce.h"

namespace rekindle::graph {

using Views = std::vector<View>;

// The index of a value, or a number.
using Operand = std::variant<int, Scalar>;

struct Node {
  struct Pointwise {
    const ops::Expression* expression;
    Dtype compute;
    std::vector<Scalar> scalars;
  };
  struct Reduction {
    const ops::Reduction* reduction;
    Dtype compute;
    ops::DimSet dims;
    Scalar parameter;
  };
  // A copy whose second input holds indices, each of which moves one side's element along an axis. All three
  // values have one shape.
  struct Lookup {
    const ops::IndexRule* rule;
    int64_t size, stride;
    bool moves_output;  // otherwise the first input
  };
  // Launches a matrix product or a convolution, which may do the pointwise work that follows.
  using Product = std::function<void(Stream&, const View& output, const Views& inputs, ops::Epilogue*)>;
  // Launches an operator that fuses with nothing.
  using Routine = std::function<void(Stream&, const Views& outputs, const Views& inputs)>;
  struct Opaque {
    int operation;  // its place in the network
  };
  using Work = std::variant<Pointwise, Reduction, Lookup, Product, Routine, Opaque>;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&work);
  }

  std::string name;             // for messages
  std::vector<Operand> inputs;  // only a pointwise node has numbers
  std::vector<int> outputs;
  Work work;
  std::vector<Node> pieces = {};  // another way to do it, which is slower unless it fuses with a neighbour
};

struct Program {
  const View& input(const Node& node, int place) const { return views[std::get<int>(node.inputs[place])]; }
  int buffer_of(int value) const { return buffers[value]; }
  // An output of a reduction, without the reduced dimensions even if it kept them.
  View reduced_output(const Node& node, int place) const;

  Views views;                    // of each value, with addresses that count from its buffer's
  std::vector<int> buffers;       // of each value, the one that owns its memory
  std::vector<bool> is_external;  // of each buffer: whether the caller sees it
  std::vector<Node> nodes;        // in the order of execution
  std::vector<int> inputs, outputs;
};

}  // namespace rekindle::graph
