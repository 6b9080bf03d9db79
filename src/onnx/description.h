// An ONNX graph as plain data, which outlives what ONNX Runtime lends.
#pragma once

#include <map>
#include <variant>

#include "onnx/trace/tensor.h"

namespace rekindle::onnx {

// The dtype of one of ONNX's numbered element types, if a network can hold it.
std::optional<Dtype> dtype_numbered(int64_t element_type);

struct Port {
  std::string name;            // empty if it is absent
  std::optional<Dtype> dtype;  // none if a network cannot hold it
  std::string type_name;
  Integers sizes;  // -1 where a size varies; empty for a single number, and also where the rank is unknown
  std::vector<std::string> symbols;
  bool is_constant = false;
  std::optional<Number> number;  // of a constant that has one element

  int rank() const { return static_cast<int>(sizes.size()); }
};

struct Graph;

struct Node {
  // A single number or word is a list of one.
  using Attribute = std::variant<std::monostate, Numbers, std::vector<std::string>,
                                 std::shared_ptr<const Constant>, std::shared_ptr<Graph>>;

  std::string op;  // with its domain, as in "com.microsoft.Gelu"
  std::string name;
  int version = 0;  // the opset that gave the operator this form
  std::vector<Port> inputs, outputs;
  std::vector<std::string> captured;  // what its subgraphs take from outside
  std::map<std::string, Attribute, std::less<>> attributes;

  // For messages.
  const std::string& label() const { return name.empty() && !outputs.empty() ? outputs[0].name : name; }
  bool has(const char* attribute) const { return attributes.count(attribute) > 0; }
  bool has_input(size_t place) const { return place < inputs.size() && !inputs[place].name.empty(); }
  bool has_output(size_t place) const { return place < outputs.size() && !outputs[place].name.empty(); }
  // Without a default, these raise if the attribute is absent.
  int64_t integer(const char* attribute, std::optional<int64_t> otherwise = std::nullopt) const;
  double real(const char* attribute, std::optional<double> otherwise = std::nullopt) const;
  bool flag(const char* attribute) const { return integer(attribute, 0) != 0; }
  std::string word(const char* attribute, const char* otherwise) const;
  // These are empty if it is absent.
  Numbers list(const char* attribute) const;
  std::vector<std::string> words(const char* attribute) const;
  Integers integers(const char* attribute, const Integers& otherwise = {}) const;
  const Graph& graph(const char* attribute) const;
  std::vector<std::shared_ptr<Graph>> subgraphs() const;
  // Its inputs, and what it captures.
  std::vector<std::string> reads() const;
};

struct Graph {
  std::vector<Port> inputs, outputs;
  std::vector<Node> nodes;  // each after those that it reads
  // One that is also an input is that input's default.
  std::map<std::string, std::shared_ptr<const Constant>> constants;
};

}  // namespace rekindle::onnx
