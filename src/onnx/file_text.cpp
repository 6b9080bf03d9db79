#include "onnx/file_text.h"

#include <cmath>

namespace rekindle::onnx {
namespace {

using Json = nlohmann::json;

Json formula(const Number& number) {
  if (number.varies() && number.operands().empty()) return number.head();
  Json operands = Json::array();
  if (number.varies()) {
    for (const Number& operand : number.operands()) operands.push_back(formula(operand));
    return {{number.head(), operands}};
  }
  const double value = number.now().real();
  if (number.is_integer()) return number.now().integer();
  if (std::isfinite(value)) return value;
  const Json unbounded{{std::isnan(value) ? "nan" : "infinity", operands}};
  return value < 0 ? Json{{"mul", Json::array({-1, unbounded})}} : unbounded;
}

Json formula(const Section& section, const graph::Number& number) {
  if (const auto* parameter = std::get_if<graph::Parameter>(&number))
    return formula(section.numbers[parameter->index]);
  const auto& scalar = std::get<Scalar>(number);
  const bool is_whole = static_cast<double>(scalar.integer()) == scalar.real() &&
                        !(scalar.is_zero() && std::signbit(scalar.real()));
  return formula(is_whole ? Number(scalar.integer()) : Number(scalar.real()));
}

Json formula(const Section& section, const graph::Numbers& list) {
  Json made = Json::array();
  for (const graph::Number& number : list) made.push_back(formula(section, number));
  return made;
}

Json formula(const Section& /*section*/, const std::string& word) { return word; }

Json port_entry(const std::string& name, size_t place, Dtype dtype, const Shape& shape) {
  Json sizes = Json::array();
  for (const Number& size : shape) sizes.push_back(formula(size));
  return {{"name", name}, {"path", Json::array({place})}, {"dtype", traits(dtype).name}, {"shape", sizes}};
}

}  // namespace

std::string FileText::name_of(int value) const {
  const auto found = input_names_.find(value);
  return found != input_names_.end() ? found->second : concat("#v", value);
}

void FileText::add_input(const std::string& name, const Tensor& input) {
  input_names_[input.state().value] = name;
  inputs_.push_back(port_entry(name, inputs_.size(), input.dtype(), input.shape()));
}

void FileText::add_output(const Port& port, const Tensor& output) {
  Shape shape = output.shape();
  for (size_t d = 0; d < shape.size() && port.sizes.size() == shape.size(); ++d) {
    if (shape[d].now().integer() == port.sizes[d]) shape[d] = port.sizes[d];  // loading checks it
  }
  outputs_.push_back(port_entry(port.name, outputs_.size(), output.dtype(), shape));
  outputs_.back()["value"] = name_of(output.state().value);
}

Json FileText::node_for(const Section& section, const graph::Operation& operation) const {
  Json inputs = Json::array(), attributes = Json::object(), outputs = Json::array();
  for (const graph::Operation::Input& input : operation.inputs) {
    Json& entry = inputs.emplace_back();
    if (const int* value = std::get_if<int>(&input)) entry = name_of(*value);
    if (const auto* number = std::get_if<graph::Number>(&input))
      entry = {{"number", formula(section, *number)}};
  }
  for (const auto& [name, attribute] : operation.attributes)
    attributes[name] = std::visit([&](const auto& held) { return formula(section, held); }, attribute);
  for (const int output : operation.outputs) {
    const graph::Value& value = section.network.values[output];
    outputs.push_back({{"name", name_of(output)},
                       {"dtype", traits(value.dtype).name},
                       {"shape", formula(section, value.sizes)}});
  }
  return {{"op", operation.op}, {"inputs", inputs}, {"attributes", attributes}, {"outputs", outputs}};
}

std::string FileText::of(const Section& section, const std::map<std::string, int64_t>& examples,
                         const Numbers& conditions, model::NamedTensors& tensors) const {
  Json symbols = Json::object(), constants = Json::object(), nodes = Json::array();
  std::set<Json> assumed;
  for (const auto& [name, example] : examples) symbols[name] = {{"least", 1}, {"example", example}};
  for (const Number& condition : conditions) assumed.insert(formula(condition));
  for (const auto& [value, stored] : section.network.constants) {
    constants[name_of(value)] = traits(stored.type.dtype).name;
    tensors[name_of(value)] = stored;
  }
  for (const graph::Operation& operation : section.network.operations)
    nodes.push_back(node_for(section, operation));
  return Json{{"symbols", symbols},     {"conditions", assumed}, {"inputs", inputs_},
              {"constants", constants}, {"nodes", nodes},        {"outputs", outputs_}}
      .dump();
}

}  // namespace rekindle::onnx
