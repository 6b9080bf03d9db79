#include "graph/call.h"

namespace rekindle::graph {
namespace {

int checked_dim(int64_t dim, const View& tensor) {
  require(dim >= -tensor.rank() && dim < tensor.rank(), "a tensor of shape ", tensor.sizes,
          " has no dimension ", dim);
  return static_cast<int>(dim < 0 ? dim + tensor.rank() : dim);
}

}  // namespace

Call::Call(Builder& program_builder, const Network& whole, const Operation& operation,
           const Parameters& parameters, const Scope& scope)
    : builder(program_builder),
      network(whole),
      operation_(operation),
      parameters_(parameters),
      scope_(scope) {
  for (const int output : operation.outputs) {
    const Value& value = network.values[output];
    declared_.push_back({value.dtype, integers_of(value.sizes, parameters)});
    builder.check_shape(declared_.back().sizes);
  }
  require(!declared_.empty(), "it has no output");
}

Tensors Call::apply_rule() {
  const Operator row = operator_named(op());
  require(input_count() >= row.least_inputs && input_count() <= row.most_inputs, "it cannot take ",
          input_count(), " inputs");
  for (const auto& [name, attribute] : operation_.attributes)
    require(row.has_number(name) || row.has_word(name), "this release knows no attribute '", name, "' of it");
  return row.rule(*this);
}

const Tensor& Call::input(int place) const {
  const int* value = place < input_count() ? std::get_if<int>(&operation_.inputs[place]) : nullptr;
  if (value == nullptr) fail(ErrorKind::runtime, "its input ", place + 1, " must be a tensor");
  const std::optional<Tensor>& tensor = scope_[*value];
  if (!tensor) fail(ErrorKind::runtime, "its input ", place + 1, " is used before it is made");
  return *tensor;
}

std::optional<Tensor> Call::optional_input(int place) const {
  if (place >= input_count() || std::holds_alternative<std::monostate>(operation_.inputs[place]))
    return std::nullopt;
  return input(place);
}

std::optional<Scalar> Call::number_input(int place) const {
  const Number* number = std::get_if<Number>(&operation_.inputs.at(place));
  return number != nullptr ? std::optional(value_of(*number, parameters_)) : std::nullopt;
}

template <class Kind>
const Kind& Call::attribute_as(const char* attribute, const char* kind) const {
  const auto found = operation_.attributes.find(attribute);
  require(found != operation_.attributes.end(), "'", attribute, "' is missing");
  require(std::holds_alternative<Kind>(found->second), "'", attribute, "' must be ", kind);
  return std::get<Kind>(found->second);
}

const std::string& Call::word(const char* attribute) const {
  return attribute_as<std::string>(attribute, "a word");
}

Scalar Call::number(const char* attribute) const {
  return value_of(attribute_as<Number>(attribute, "a number"), parameters_);
}

int64_t Call::integer(const char* attribute) const {
  return integer_of(attribute_as<Number>(attribute, "a number"), parameters_);
}

std::vector<Scalar> Call::numbers(const char* attribute) const {
  std::vector<Scalar> list;
  for (const Number& number : attribute_as<Numbers>(attribute, "a list"))
    list.push_back(value_of(number, parameters_));
  return list;
}

Dims Call::integers(const char* attribute) const {
  return integers_of(attribute_as<Numbers>(attribute, "a list"), parameters_);
}

Dims Call::window(const char* attribute) const {
  Dims list = integers(attribute);
  for (const int64_t size : list)
    require(!builder.has_limits || (size >= -limits::window && size <= limits::window), "'", attribute,
            "' is ", list, ", and the limit is ", limits::window);
  return list;
}

int Call::dim(const View& tensor) const { return checked_dim(integer("dim"), tensor); }

ops::DimSet Call::dims(const View& tensor) const {
  ops::DimSet set = 0;
  for (const int64_t dim : integers("dims")) set |= 1U << checked_dim(dim, tensor);
  return set;
}

std::optional<Tensor> Call::next_traced(const TensorType& type) {
  const size_t place = outputs_++;
  return place < declared_.size() && declared_[place] == type ? scope_[operation_.outputs[place]]
                                                              : std::nullopt;
}

Tensor Call::output(const TensorType& type) {
  const std::optional<Tensor> traced = next_traced(type);
  return traced && traced->is_contiguous() ? *traced : builder.buffer(type);
}

Tensor Call::output(const TensorType& type, const View& preferred_order) {
  builder.check_shape(type.sizes);
  return output_in_any_order(type, strides_like(type.sizes, preferred_order));
}

Tensor Call::output_in_any_order(const TensorType& type, const std::optional<Dims>& preferred) {
  const std::optional<Tensor> traced = next_traced(type);
  return traced ? *traced : builder.buffer(type, preferred);
}

void require_alike_floats(const View& first, std::initializer_list<std::optional<Tensor>> others) {
  require(is_floating(first.dtype), "it cannot take ", first.dtype);
  for (const std::optional<Tensor>& other : others) {
    if (other) require(other->dtype == first.dtype, "it cannot mix ", first.dtype, " and ", other->dtype);
  }
}

Dims broadcast_shape(Dims shape, const Dims& other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  for (int i = 0, d = shape.size() - other.size(); i < other.size(); ++i, ++d)
    shape[d] = shape[d] == 1 ? other[i] : shape[d];
  return shape;
}

void require_real(Dtype dtype) { require(!is_complex(dtype), "it cannot take ", dtype); }

}  // namespace rekindle::graph
