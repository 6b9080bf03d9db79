// What every front end builds: operators of the registry, by name. It is independent of any device, and of
// the sizes that vary between calls.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "runtime/tensor_type.h"

namespace rekindle::graph {

// A number that the caller gives with each call, such as a size or a formula of sizes.
struct Parameter {
  int index;
};
using Parameters = std::vector<Scalar>;
using Number = std::variant<Scalar, Parameter>;
using Numbers = std::vector<Number>;

Scalar value_of(const Number& number, const Parameters& parameters);
// These raise for a fraction.
int64_t integer_of(const Number& number, const Parameters& parameters);
Dims integers_of(const Numbers& numbers, const Parameters& parameters);

struct Value {
  // The place in memory that a framework has traced. A view is then no operation, but a value that lies in
  // another.
  struct Placement {
    int buffer;  // its own index, unless it is a view
    Numbers strides;
    Number offset;  // in elements, from the buffer's first
  };

  Dtype dtype;
  Numbers sizes;
  std::optional<Placement> placement = std::nullopt;  // without one, lowering chooses
};

struct Operation {
  using Input = std::variant<std::monostate, int, Number>;  // absent, the index of a value, or a number
  using Attribute = std::variant<Number, Numbers, std::string>;

  std::string op;
  std::string name;  // for messages
  std::vector<Input> inputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<int> outputs;  // new values, except that a pointwise operator may overwrite a placed input
  bool is_opaque = false;    // the framework runs it, and allocates its outputs

  std::vector<int> input_values() const;
};

struct Network {
  int add(Value value);
  // The indices of those that its inputs, attributes and outputs name.
  std::vector<int> parameters_of(const Operation& operation) const;
  // Of each value, whether it depends on no input and no parameter.
  std::vector<bool> fixed_values() const;

  std::vector<Value> values;
  std::vector<Operation> operations;  // in the order of execution
  std::vector<int> inputs, outputs;
  std::map<int, HostTensor> constants;  // by value, whose dtype may be wider than the stored one

  bool is_traced = false;      // every value is placed, and the limits do not apply
  bool channels_last = false;  // for the images that lowering places
};

}  // namespace rekindle::graph
