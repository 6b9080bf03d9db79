#include "model/model_file.h"

#include "base/error_context.h"
#include "model/limits.h"

namespace rekindle::model {
namespace {

std::vector<Port> ports_of(const Term& list) {
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const Term& entry : list.items()) {
    const Port& port =
        ports.emplace_back(Port{entry["name"].name(), dtype_named(entry["dtype"].name()), &entry});
    require(names.insert(port.name).second, "two ", list.key(), " are named '", port.name, "'");
  }
  return ports;
}

Constant constant_of(const Term& entry, const NamedTensors& tensors) {
  const ErrorContext context("the constant '" + entry.key() + "'");
  const auto found = tensors.find(entry.key());
  require(found != tensors.end(), "the file has no such tensor");
  const Dtype dtype = dtype_named(entry.name()), stored = found->second.type.dtype;
  require(stored == dtype || (stored == Dtype::f16 && dtype == Dtype::f32), "it is stored as ", stored,
          ", but used as ", dtype);
  graph::check_shape(found->second.type.sizes);
  return {entry.key(), dtype, found->second};
}

// Finds the one unknown symbol of a size such as 2 * n + 1. The caller checks the result.
void solve(Symbols& symbols, const Term& formula, int64_t size) {
  std::set<std::string> unknowns;
  symbols.find_unknowns(formula, unknowns);
  if (unknowns.size() != 1) return;
  int64_t& value = symbols.values[*unknowns.begin()] = 0;
  const double at_zero = symbols.number(formula).real();
  value = 1;
  const double slope = symbols.number(formula).real() - at_zero;
  value = Scalar((static_cast<double>(size) - at_zero) / slope).integer();
}

std::string range_of(const Term& symbol) {
  const Term& most = symbol.optional("most");
  return concat(symbol.key(), " from ", symbol["least"].integer(),
                most.is_null() ? "" : concat(" to ", most.integer()));
}

}  // namespace

std::string Port::type_text() const {
  std::string sizes;
  for (const Term& size : shape().items()) sizes += (sizes.empty() ? "" : ", ") + text_of(size);
  return concat(dtype, " [", sizes, "]");
}

ModelFile::ModelFile(Contents contents) : graph_(std::move(contents.graph)) {
  require(nodes().size() <= limits::nodes, "it has ", nodes().size(), " nodes, and the limit is ",
          limits::nodes);
  inputs_ = ports_of(graph_["inputs"]);
  outputs_ = ports_of(graph_["outputs"]);
  for (const Term& entry : graph_["constants"].members())
    constants_.push_back(constant_of(entry, contents.tensors));
  Symbols symbols;
  for (const Term& symbol : graph_["symbols"].members())
    symbols.values[symbol.key()] = symbol["example"].integer();
  for (const Port& input : inputs_) examples_.push_back({input.dtype, symbols.integers(input.shape())});
}

Symbols ModelFile::bind(const std::vector<TensorType>& given) const {
  if (given.size() != inputs_.size())
    fail(ErrorKind::value, "the model takes ", inputs_.size(), " inputs, but got ", given.size());
  Symbols symbols;
  for (size_t i = 0; i < given.size(); ++i) {
    const Port& port = inputs_[i];
    const auto& [dtype, sizes] = given[i];
    const auto refuse_input = [&](const std::string& detail) {
      fail(ErrorKind::value, "the input '", port.name, "' must be ", port.type_text(), detail, ", but is ",
           given[i]);
    };
    const std::vector<Term>& formulas = port.shape().items();
    if (dtype != port.dtype || sizes.size() != static_cast<int>(formulas.size())) refuse_input("");
    for (int d = 0; d < sizes.size(); ++d) {
      const bool was_known =
          formulas[d].kind() == Term::Kind::text && symbols.values.count(formulas[d].name()) > 0;
      solve(symbols, formulas[d], sizes[d]);
      if (const int64_t size = symbols.integer(formulas[d]); size != sizes[d])
        refuse_input(was_known ? concat(" with ", formulas[d].name(), " = ", size) : "");
      if (sizes[d] < 1) refuse_input(" and not empty");
    }
  }
  check_ranges_and_conditions(symbols);
  return symbols;
}

void ModelFile::refuse(const Symbols& symbols, const std::string& need) const {
  std::string values;
  for (const auto& [name, value] : symbols.values) {
    if (!graph_["symbols"].optional(name).is_null())
      values += concat(values.empty() ? "" : ", ", name, " = ", value);
  }
  fail(ErrorKind::value, "the model was exported for ", need, ", but the inputs have ", values);
}

void ModelFile::check_ranges_and_conditions(const Symbols& symbols) const {
  for (const auto& [name, value] : symbols.values) {
    const Term &symbol = graph_["symbols"][name], &most = symbol.optional("most");
    if (value < symbol["least"].integer() || (!most.is_null() && value > most.integer()))
      refuse(symbols, range_of(symbol));
  }
  for (const Term& condition : graph_["conditions"].items()) {
    if (symbols.knows(condition) && symbols.integer(condition) == 0) refuse(symbols, text_of(condition));
  }
}

void ModelFile::check_all_conditions(const Symbols& symbols) const {
  for (const Term& condition : graph_["conditions"].items()) {
    if (symbols.integer(condition) == 0) refuse(symbols, "other sizes");
  }
}

std::vector<std::string> ModelFile::ranges() const {
  std::vector<std::string> texts;
  for (const Term& symbol : graph_["symbols"].members()) texts.push_back(range_of(symbol));
  return texts;
}

}  // namespace rekindle::model
