#include "model/call.h"

#include "model/limits.h"

namespace rekindle::model {
namespace {

int checked_dim(int64_t dim, const View& tensor) {
  require(dim >= -tensor.rank() && dim < tensor.rank(), "a tensor of shape ", tensor.sizes,
          " has no dimension ", dim);
  return static_cast<int>(dim < 0 ? dim + tensor.rank() : dim);
}

}  // namespace

const Tensor& look_up(const Scope& scope, const Term& name) {
  const auto found = scope.find(name.name());
  require(found != scope.end(), "'", name.name(), "' is used before it is made");
  return found->second;
}

Call::Call(Builder& graph_builder, const Scope& scope, const Symbols& symbols, const Term& node,
           bool is_channels_last)
    : builder(graph_builder),
      channels_last(is_channels_last),
      scope_(scope),
      symbols_(symbols),
      node_(node),
      attributes_(node["attributes"]),
      inputs_(node["inputs"].items()) {
  for (const Term& output : node["outputs"].items()) {
    declared_.push_back({inner_dtype_named(output["dtype"].name()), symbols.integers(output["shape"])});
    check_shape(declared_.back().sizes);
  }
  require(!declared_.empty(), "it has no output");
}

void Call::expect_inputs(int least, int most) const {
  require(input_count() >= least && input_count() <= most, "it cannot take ", input_count(), " inputs");
}

const Tensor& Call::input(int place) const {
  require(place < input_count(), "it needs more than ", input_count(), " inputs");
  return look_up(scope_, inputs_[place]);
}

std::optional<Tensor> Call::optional_input(int place) const {
  return place < input_count() && !inputs_[place].is_null() ? std::optional(input(place)) : std::nullopt;
}

std::optional<Scalar> Call::number_input(int place) const {
  const Term& operand = inputs_.at(place);
  return operand.kind() == Term::Kind::object ? std::optional(symbols_.number(operand["number"]))
                                              : std::nullopt;
}

std::vector<Scalar> Call::numbers(const char* attribute) const {
  std::vector<Scalar> list;
  for (const Term& formula : attributes_[attribute].items()) list.push_back(symbols_.number(formula));
  return list;
}

Dims Call::window(const char* attribute) const {
  Dims list = integers(attribute);
  for (const int64_t size : list)
    require(size >= -limits::window && size <= limits::window, "'", attribute, "' is ", list,
            ", and the limit is ", limits::window);
  return list;
}

int Call::dim(const View& tensor) const { return checked_dim(integer("dim"), tensor); }

uint32_t Call::dims(const View& tensor) const {
  uint32_t set = 0;
  for (const int64_t dim : integers("dims")) set |= 1U << checked_dim(dim, tensor);
  return set;
}

Tensor Call::output(const TensorType& type, const std::optional<View>& like) const {
  check_shape(type.sizes);
  return builder.buffer(type, like ? std::optional(strides_like(type.sizes, *like)) : std::nullopt);
}

void require_alike_floats(const View& first, std::initializer_list<std::optional<Tensor>> others) {
  require(is_floating(first.dtype), "it cannot take ", first.dtype);
  for (const std::optional<Tensor>& other : others) {
    if (other) require(other->dtype == first.dtype, "it cannot mix ", first.dtype, " and ", other->dtype);
  }
}

void require_real(Dtype dtype) { require(!is_complex(dtype), "it cannot take ", dtype); }

}  // namespace rekindle::model
