#include "onnx/description.h"

namespace rekindle::onnx {
namespace {

template <class Kind>
Kind attribute_as(const Node& node, const char* attribute) {
  const auto found = node.attributes.find(attribute);
  const Kind* held = found != node.attributes.end() ? std::get_if<Kind>(&found->second) : nullptr;
  return held != nullptr ? *held : Kind();
}

Scalar number_in(const Node& node, const char* attribute) {
  const Numbers list = node.list(attribute);
  require(list.size() == 1, "its attribute ", attribute, " must be a number");
  return list[0].now();
}

}  // namespace

std::optional<Dtype> dtype_numbered(int64_t element_type) {
  constexpr std::pair<int, Dtype> held[]{{1, Dtype::f32},  {2, Dtype::u8},   {3, Dtype::i8}, {5, Dtype::i16},
                                         {6, Dtype::i32},  {7, Dtype::i64},  {9, Dtype::b8}, {10, Dtype::f16},
                                         {11, Dtype::f64}, {16, Dtype::bf16}};
  for (const auto& [number, dtype] : held) {
    if (number == element_type) return dtype;
  }
  return std::nullopt;
}

int64_t Node::integer(const char* attribute, std::optional<int64_t> otherwise) const {
  return has(attribute) || !otherwise ? number_in(*this, attribute).integer() : *otherwise;
}

double Node::real(const char* attribute, std::optional<double> otherwise) const {
  return has(attribute) || !otherwise ? number_in(*this, attribute).real() : *otherwise;
}

std::string Node::word(const char* attribute, const char* otherwise) const {
  const std::vector<std::string> given = words(attribute);
  return given.empty() || given[0].empty() ? otherwise : given[0];
}

Numbers Node::list(const char* attribute) const { return attribute_as<Numbers>(*this, attribute); }

std::vector<std::string> Node::words(const char* attribute) const {
  return attribute_as<std::vector<std::string>>(*this, attribute);
}

Integers Node::integers(const char* attribute, const Integers& otherwise) const {
  Integers given;
  for (const Number& number : list(attribute)) given.push_back(number.now().integer());
  return given.empty() ? otherwise : given;
}

const Graph& Node::graph(const char* attribute) const {
  const auto found = attribute_as<std::shared_ptr<Graph>>(*this, attribute);
  require(found != nullptr, "its attribute ", attribute, " must be a graph");
  return *found;
}

std::vector<std::shared_ptr<Graph>> Node::subgraphs() const {
  std::vector<std::shared_ptr<Graph>> found;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* held = std::get_if<std::shared_ptr<Graph>>(&attribute)) found.push_back(*held);
  }
  return found;
}

std::vector<std::string> Node::reads() const {
  std::vector<std::string> names = captured;
  for (const Port& input : inputs) {
    if (!input.name.empty()) names.push_back(input.name);
  }
  return names;
}

}  // namespace rekindle::onnx
