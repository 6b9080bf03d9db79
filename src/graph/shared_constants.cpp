#include "graph/shared_constants.h"

namespace rekindle::graph {
namespace {

constexpr size_t most_compared_bytes = 512;

template <class Plain>
std::string bytes_of(const Plain& plain) {
  return {reinterpret_cast<const char*>(&plain), sizeof plain};
}

std::string text_of(const std::string& word) { return word + ';'; }

std::string text_of(const Number& number) {
  const Scalar scalar = value_of(number, {});
  return 'n' + bytes_of(scalar.integer()) + bytes_of(scalar.real()) + bytes_of(scalar.imaginary());
}

std::string text_of(const Numbers& numbers) {
  std::string text = "[";
  for (const Number& number : numbers) text += text_of(number);
  return text + ']';
}

std::string text_of(const Value& value) { return traits(value.dtype).name + text_of(value.sizes); }

}  // namespace

std::string SharedConstants::shortened(const std::string& key) {
  return 'k' + bytes_of(numbers_.emplace(key, numbers_.size()).first->second);
}

std::vector<std::string> SharedConstants::keys_for(const Recipe& recipe) {
  const Network& network = recipe.network;
  std::vector<std::string> keys(network.values.size());
  for (const auto& [value, stored] : network.constants) {
    const bool lasts = lasting_.count(stored.bytes.data()) > 0;
    if (!lasts && stored.bytes.size() > most_compared_bytes) continue;
    keys[value] = shortened(text_of(network.values[value]) +
                            (lasts ? '@' + bytes_of(stored.bytes.data()) : '=' + std::string(stored.bytes)));
  }
  for (const Operation& operation : network.operations) {
    const std::vector<int> sources = operation.input_values();
    if (std::any_of(sources.begin(), sources.end(), [&](int value) { return keys[value].empty(); })) continue;
    std::string text = text_of(operation.op);
    for (const Operation::Input& input : operation.inputs) {
      const int* value = std::get_if<int>(&input);
      const auto* number = std::get_if<Number>(&input);
      text += value != nullptr ? keys[*value] : number != nullptr ? text_of(*number) : "-";
    }
    for (const auto& [name, attribute] : operation.attributes)
      text += text_of(name) + std::visit([](const auto& held) { return text_of(held); }, attribute);
    for (const int output : operation.outputs)
      keys[output] = shortened(text += text_of(network.values[output]));
  }
  std::vector<std::string> outputs;
  for (const int output : network.outputs) outputs.push_back(keys[output]);
  return outputs;
}

}  // namespace rekindle::graph
