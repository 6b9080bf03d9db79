// One node of a file, as its operator's rule sees it. A rule trusts nothing: it checks the operands, adds
// nodes to the graph, and gives its results, which must have the types that the file declares.
#pragma once

#include <unordered_map>

#include "model/builder.h"
#include "model/formula.h"

namespace rekindle::model {

using Tensors = std::vector<Tensor>;
using Views = std::vector<View>;
using Scope = std::unordered_map<std::string, Tensor>;

const Tensor& look_up(const Scope& scope, const Term& name);

class Call {
 public:
  Call(Builder& graph_builder, const Scope& scope, const Symbols& symbols, const Term& node,
       bool is_channels_last);

  const std::string& op() const { return node_["op"].name(); }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  void expect_inputs(int least, int most) const;
  const Tensor& input(int place) const;
  std::optional<Tensor> optional_input(int place) const;
  // Empty if the input is not a number.
  std::optional<Scalar> number_input(int place) const;

  bool has(const char* attribute) const { return !attributes_.optional(attribute).is_null(); }
  const std::string& name(const char* attribute) const { return attributes_[attribute].name(); }
  // The attribute is one of the names, which are in the order of the enumeration.
  template <class Enumeration>
  Enumeration choice(const char* attribute, std::initializer_list<const char*> names) const {
    const auto* found = std::find(names.begin(), names.end(), name(attribute));
    require(found != names.end(), "it has no ", attribute, " '", name(attribute), "'");
    return static_cast<Enumeration>(found - names.begin());
  }
  Scalar number(const char* attribute) const { return symbols_.number(attributes_[attribute]); }
  std::vector<Scalar> numbers(const char* attribute) const;
  int64_t integer(const char* attribute) const { return symbols_.integer(attributes_[attribute]); }
  bool flag(const char* attribute) const { return has(attribute) && integer(attribute) != 0; }
  Dims integers(const char* attribute) const { return symbols_.integers(attributes_[attribute]); }
  // Integers that are small enough for a window.
  Dims window(const char* attribute) const;
  // The attribute "dim", as a dimension of the tensor.
  int dim(const View& tensor) const;
  // The attribute "dims", as a set.
  uint32_t dims(const View& tensor) const;

  const std::vector<TensorType>& declared() const { return declared_; }
  const TensorType& result() const { return declared_[0]; }
  // A buffer of a type that the rule has worked out, in the order in memory of `like`.
  Tensor output(const TensorType& type, const std::optional<View>& like = std::nullopt) const;

  Builder& builder;
  const bool channels_last;

 private:
  const Scope& scope_;
  const Symbols& symbols_;
  const Term &node_, &attributes_;
  const std::vector<Term>& inputs_;
  std::vector<TensorType> declared_;
};

using Rule = std::function<Tensors(const Call&)>;
using Rules = std::unordered_map<std::string, Rule>;

// One for each file of rules/.
void add_element_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_lookup_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_sampling_rules(Rules& rules);
void add_sequence_rules(Rules& rules);
void add_matrix_rules(Rules& rules);

// Raises unless they all have one floating dtype.
void require_alike_floats(const View& first, std::initializer_list<std::optional<Tensor>> others = {});
void require_real(Dtype dtype);

}  // namespace rekindle::model
