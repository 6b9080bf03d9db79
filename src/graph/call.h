// One operation with the numbers of one call, as its operator's rule sees it.
#pragma once

#include "graph/limits.h"
#include "graph/network.h"
#include "graph/registry.h"

namespace rekindle::graph {

// The tensor of each of a network's values, once it is placed or made.
using Scope = std::vector<std::optional<Tensor>>;

class Call {
 public:
  Call(Builder& program_builder, const Network& whole, const Operation& operation,
       const Parameters& parameters, const Scope& scope);

  Tensors apply_rule();

  const std::string& op() const { return operation_.op; }
  int input_count() const { return static_cast<int>(operation_.inputs.size()); }
  const Tensor& input(int place) const;
  std::optional<Tensor> optional_input(int place) const;
  // Empty if the input is not a number.
  std::optional<Scalar> number_input(int place) const;

  bool has(const char* attribute) const { return operation_.attributes.count(attribute) > 0; }
  const std::string& word(const char* attribute) const;
  // The attribute is one of the words, which are in the order of the enumeration.
  template <class Enumeration>
  Enumeration choice(const char* attribute, std::initializer_list<const char*> words) const {
    const auto* found = std::find(words.begin(), words.end(), word(attribute));
    require(found != words.end(), "it has no ", attribute, " '", word(attribute), "'");
    return static_cast<Enumeration>(found - words.begin());
  }
  Scalar number(const char* attribute) const;
  std::vector<Scalar> numbers(const char* attribute) const;
  int64_t integer(const char* attribute) const;
  bool flag(const char* attribute) const { return has(attribute) && integer(attribute) != 0; }
  Dims integers(const char* attribute) const;
  // Integers that are small enough for a window.
  Dims window(const char* attribute) const;
  // The attribute "dim", as a dimension of the tensor.
  int dim(const View& tensor) const;
  // The attribute "dims", as a set.
  ops::DimSet dims(const View& tensor) const;

  // The types that the front end expects. It may leave out the last results.
  const std::vector<TensorType>& declared() const { return declared_; }
  const TensorType& result() const { return declared_[0]; }

  // These give the buffer for the next result, whose type the rule has worked out. The first is contiguous.
  // The others have any dense strides: those that were traced, or else the preferred ones.
  Tensor output(const TensorType& type);
  Tensor output(const TensorType& type, const View& preferred_order);
  Tensor output_in_any_order(const TensorType& type, const std::optional<Dims>& preferred = std::nullopt);

  Builder& builder;
  const Network& network;
  bool knows_shape = true;  // otherwise `result` has only a dtype

 private:
  template <class Kind>
  const Kind& attribute_as(const char* attribute, const char* kind) const;
  std::optional<Tensor> next_traced(const TensorType& type);

  const Operation& operation_;
  const Parameters& parameters_;
  const Scope& scope_;
  std::vector<TensorType> declared_;
  size_t outputs_ = 0;
};

// A routine's last operand, if it has it.
inline std::optional<View> optional_at(const Views& views, size_t place) {
  return place < views.size() ? std::optional(views[place]) : std::nullopt;
}

// Raises unless they all have one floating dtype.
void require_alike_floats(const View& first, std::initializer_list<std::optional<Tensor>> others = {});
void require_real(Dtype dtype);
// The shape that both can be expanded to, if there is one.
Dims broadcast_shape(Dims shape, const Dims& other);

}  // namespace rekindle::graph
