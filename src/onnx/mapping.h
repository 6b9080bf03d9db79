// The one table of ONNX's operators, which the files of ops/ fill.
#pragma once

#include <unordered_map>

#include "onnx/description.h"
#include "onnx/trace/algebra.h"

namespace rekindle::onnx {

// The tensors that a graph's nodes can name.
struct Scope {
  const Tensor& find(const std::string& name) const;

  const Scope* outer = nullptr;
  std::unordered_map<std::string, Tensor> tensors;
};

// A node with its inputs.
struct Call {
  const Node* operator->() const { return &node; }
  Tensor operator[](size_t place) const { return place < inputs.size() ? inputs[place] : Tensor(); }
  // What is an attribute in early opsets and an input in later ones. It is empty if both are absent.
  Numbers argument(size_t place, const char* attribute) const;
  Dtype result_dtype() const { return *node.outputs[0].dtype; }

  const Node& node;
  Tensors inputs;
  const Scope& scope;
};

struct Mapping {
  // One tensor or several.
  struct Results : Tensors {
    Results(const Tensor& only) : Tensors{only} {}
    Results(Tensors all) : Tensors(std::move(all)) {}
  };

  const char* op;
  const char* attributes;  // those that it knows, with spaces between them
  std::function<Results(const Call&)> translate;
  // What about the node it is not right for, or null.
  const char* (*objection)(const Node&) = nullptr;
  int most_inputs = INT32_MAX;
  bool sizes_depend_on_data = false;
};
using Results = Mapping::Results;

// A static object of this type adds a family's operators to the table.
struct MappingTable {
  MappingTable(std::initializer_list<Mapping> rows);
};

// Null if there is none.
const Mapping* mapping_of(const Node& node);
// Why the node, or one inside it, must stay with another provider. Empty if it need not.
std::vector<std::string> objections_to(const Node& node, bool has_doubles);

using FailureHandler = std::function<void(const Node&, const char* message)>;

// An input that is absent takes its default. With a handler, the translation goes on after a failure, and
// what depends on that is absent.
Tensors translate(const Graph& graph, Tensors inputs, const Scope* outer = nullptr,
                  const FailureHandler& on_failure = nullptr);

}  // namespace rekindle::onnx
