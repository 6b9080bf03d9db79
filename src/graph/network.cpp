#include "graph/network.h"

namespace rekindle::graph {
namespace {

void collect(const Number& number, std::vector<int>& found) {
  if (const auto* parameter = std::get_if<Parameter>(&number)) found.push_back(parameter->index);
}
void collect(const std::string& /*word*/, std::vector<int>& /*found*/) {}
void collect(const Numbers& numbers, std::vector<int>& found) {
  for (const Number& number : numbers) collect(number, found);
}

}  // namespace

Scalar value_of(const Number& number, const Parameters& parameters) {
  const auto* parameter = std::get_if<Parameter>(&number);
  return parameter != nullptr ? parameters.at(parameter->index) : std::get<Scalar>(number);
}

int64_t integer_of(const Number& number, const Parameters& parameters) {
  const Scalar value = value_of(number, parameters);
  require(static_cast<double>(value.integer()) == value.real(), "an integer is needed, not ", value.real());
  return value.integer();
}

Dims integers_of(const Numbers& numbers, const Parameters& parameters) {
  Dims list;
  for (const Number& number : numbers) list.push_back(integer_of(number, parameters));
  return list;
}

std::vector<int> Operation::input_values() const {
  std::vector<int> found;
  for (const Input& input : inputs) {
    if (const int* value = std::get_if<int>(&input)) found.push_back(*value);
  }
  return found;
}

int Network::add(Value value) {
  values.push_back(std::move(value));
  return static_cast<int>(values.size()) - 1;
}

std::vector<int> Network::parameters_of(const Operation& operation) const {
  std::vector<int> found;
  for (const Operation::Input& input : operation.inputs) {
    if (const auto* number = std::get_if<Number>(&input)) collect(*number, found);
  }
  for (const auto& [name, attribute] : operation.attributes)
    std::visit([&](const auto& held) { collect(held, found); }, attribute);
  for (const int output : operation.outputs) collect(values[output].sizes, found);
  return found;
}

std::vector<bool> Network::fixed_values() const {
  std::vector<bool> is_fixed(values.size());
  for (const auto& [value, stored] : constants) is_fixed[value] = true;
  for (const Operation& operation : operations) {
    bool fixed = !operation.is_opaque && parameters_of(operation).empty();
    for (const int value : operation.input_values()) fixed = fixed && is_fixed[value];
    for (const int output : operation.outputs) is_fixed[output] = fixed;
  }
  return is_fixed;
}

}  // namespace rekindle::graph
