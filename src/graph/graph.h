// The graph IR, before fusion. It is independent of any device, and of the sizes that vary between calls.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::graph {

// A number that the caller gives with each call, such as a size or a formula of sizes.
struct Parameter {
  int index;
};
using Parameters = std::vector<Scalar>;
using Number = std::variant<Scalar, Parameter>;

inline Scalar value_of(const Number& number, const Parameters& parameters) {
  const auto* parameter = std::get_if<Parameter>(&number);
  return parameter != nullptr ? parameters.at(parameter->index) : std::get<Scalar>(number);
}

// A tensor. Views are values, not nodes: they name the value that owns their memory, which is their buffer.
struct Value {
  int buffer;  // its own index, unless it is a view
  Dtype dtype;
  std::vector<Number> sizes, strides;
  Number offset;  // in elements, from the buffer's first
};

// The index of a value, or a number.
using Operand = std::variant<int, Number>;

// Launches an operator that fuses with nothing.
using Routine =
    std::function<void(Stream&, const std::vector<View>& outputs, const std::vector<View>& inputs)>;

struct Node {
  enum class Kind {
    pointwise,    // `op` names an expression, and the attributes are its scalars
    reduction,    // `op` names a reduction; attributes: the set of dimensions and the parameter
    matmul,       // inputs: two factors and perhaps an addend; attributes: alpha and beta
    convolution,  // inputs: image, weight and perhaps a bias; attributes: groups, strides, paddings,
                  // dilations
    routine,      // its inputs are all values
    opaque,       // the framework runs it, and allocates its outputs
  };

  Kind kind;
  std::string op;
  std::string name;  // for messages
  Dtype compute;
  std::vector<Operand> inputs;
  std::vector<int> outputs;  // new buffers, except that a pointwise node may overwrite an input of the graph
  std::vector<Number> attributes;
  Routine routine = nullptr;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // in the order of execution
  std::vector<int> inputs, outputs;
  bool has_backward = false;  // another graph will want its gradients
};

}  // namespace rekindle::graph
