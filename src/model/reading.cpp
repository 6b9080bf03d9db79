#include "model/reading.h"

#include <unordered_map>

#include "base/error_context.h"
#include "graph/lowering.h"

namespace rekindle::model {
namespace {

class Reader {
 public:
  Reader(graph::Network& network, std::vector<const Term*>& formulas)
      : network_(network), formulas_(formulas) {}

  void add_input(const Port& port) {
    network_.inputs.push_back(define(port.name, {port.dtype, numbers(port.shape())}));
  }

  void add_constant(const Constant& constant) {
    const Dims& sizes = constant.stored.type.sizes;
    network_.constants[define(constant.name, {constant.dtype, {sizes.begin(), sizes.end()}})] =
        constant.stored;
  }

  // Returns how many formulas come before those of its outputs.
  size_t add_node(const Term& node) {
    const std::vector<Term>& outputs = node["outputs"].items();
    graph::Operation& operation = network_.operations.emplace_back();
    operation.op = node["op"].name();
    operation.name = outputs.empty() ? operation.op : outputs[0]["name"].name();
    const ErrorContext context("the node '" + operation.name + "' (" + operation.op + ")");
    const graph::Operator op = graph::operator_named(operation.op);
    for (const Term& input : node["inputs"].items()) operation.inputs.push_back(operand(input));
    for (const Term& given : node["attributes"].members()) {
      if (!given.is_null()) operation.attributes[given.key()] = attribute(op, given);
    }
    const size_t earlier = formulas_.size();
    for (const Term& output : outputs) {
      operation.outputs.push_back(define(
          output["name"].name(), {graph::dtype_named(output["dtype"].name()), numbers(output["shape"])}));
    }
    return earlier;
  }

  // The reshape makes lowering compare the value with the port, for each call's sizes.
  void add_output(const Port& port) {
    const ErrorContext context("the output '" + port.name + "'");
    const int value = look_up((*port.entry)["value"]);
    network_.outputs.push_back(network_.add({port.dtype, numbers(port.shape())}));
    network_.operations.push_back({"reshape", port.name, {value}, {}, {network_.outputs.back()}});
  }

 private:
  graph::Number number(const Term& formula) {
    if (Symbols().knows(formula)) return Symbols().number(formula);
    formulas_.push_back(&formula);
    return graph::Parameter{static_cast<int>(formulas_.size()) - 1};
  }

  graph::Numbers numbers(const Term& formulas) {
    graph::Numbers list;
    for (const Term& formula : formulas.items()) list.push_back(number(formula));
    return list;
  }

  graph::Operation::Input operand(const Term& input) {
    if (input.is_null()) return std::monostate();
    if (input.kind() == Term::Kind::object) return number(input["number"]);
    return look_up(input);
  }

  graph::Operation::Attribute attribute(const graph::Operator& op, const Term& given) {
    if (given.kind() == Term::Kind::list) return numbers(given);
    if (given.kind() == Term::Kind::text && !op.has_number(given.key())) return given.name();
    return number(given);
  }

  int define(const std::string& name, graph::Value value) {
    const int index = network_.add(std::move(value));
    require(names_.emplace(name, index).second, "two values are named '", name, "'");
    return index;
  }

  int look_up(const Term& name) const {
    const auto found = names_.find(name.name());
    require(found != names_.end(), "'", name.name(), "' is used before it is made");
    return found->second;
  }

  graph::Network& network_;
  std::vector<const Term*>& formulas_;
  std::unordered_map<std::string, int> names_;
};

}  // namespace

FileNetwork::FileNetwork(const ModelFile& file) : file_(file) {
  Reader reader(network, formulas_);
  for (const Port& port : file.inputs()) reader.add_input(port);
  for (const Constant& constant : file.constants()) reader.add_constant(constant);
  for (size_t i = 0; i < file.nodes().size(); ++i) {
    if (const size_t first = reader.add_node(file.nodes()[i]); first < formulas_.size()) nodes_[first] = i;
  }
  for (const Port& port : file.outputs()) reader.add_output(port);
  graph::lower(network, parameters_for(file.examples()));
}

// A size of an output that is a new symbol takes the value that the operator's rule gives it.
void FileNetwork::bind_results(size_t node, const graph::Parameters& parameters, Symbols& symbols) const {
  const graph::Operation& operation = network.operations[node];
  const std::vector<Term>& outputs = file_.nodes()[node]["outputs"].items();
  const ErrorContext context("the node '" + operation.name + "' (" + operation.op + ")");
  const auto type_of = [&](int value) {
    return TensorType{network.values[value].dtype,
                      graph::integers_of(network.values[value].sizes, parameters)};
  };
  const graph::Program alone = graph::lower_alone(operation, type_of, parameters,
                                                  {network.values[operation.outputs[0]].dtype, {}}, true);
  for (size_t i = 0; i < std::min(outputs.size(), alone.outputs.size()); ++i) {
    const Dims& sizes = alone.views[alone.outputs[i]].sizes;
    const std::vector<Term>& formulas = outputs[i]["shape"].items();
    for (int d = 0; d < std::min(sizes.size(), static_cast<int>(formulas.size())); ++d) {
      if (formulas[d].kind() == Term::Kind::text) symbols.values.emplace(formulas[d].name(), sizes[d]);
    }
  }
}

graph::Parameters FileNetwork::parameters_for(const std::vector<TensorType>& inputs) const {
  Symbols symbols = file_.bind(inputs);
  graph::Parameters parameters;
  for (const Term* formula : formulas_) {
    if (const auto node = nodes_.find(parameters.size()); node != nodes_.end() && !symbols.knows(*formula))
      bind_results(node->second, parameters, symbols);
    parameters.push_back(symbols.number(*formula));
  }
  file_.check_all_conditions(symbols);
  return parameters;
}

}  // namespace rekindle::model
