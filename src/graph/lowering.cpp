#include "graph/lowering.h"

#include <set>

#include "base/error_context.h"

namespace rekindle::graph {

Lowering::Lowering(const Network& network, const Parameters& parameters)
    : network_(network),
      parameters_(parameters),
      builder_(!network.is_traced),
      scope_(network.values.size()) {}

const Tensor& Lowering::tensor_of(int value) const {
  const std::optional<Tensor>& tensor = scope_[value];
  if (!tensor) fail(ErrorKind::runtime, "a value is used before it is made");
  return *tensor;
}

void Lowering::define(int value) {
  const Value& declared = network_.values[value];
  scope_[value] = builder_.buffer({declared.dtype, integers_of(declared.sizes, parameters_)});
}

void Lowering::place(int value) {
  const auto& [dtype, sizes, placement] = network_.values[value];
  if (!placement) return;
  const View at_start{0, dtype, integers_of(sizes, parameters_),
                      integers_of(placement->strides, parameters_)};
  const int buffer = placement->buffer == value ? static_cast<int>(builder_.program.views.size())
                                                : tensor_of(placement->buffer).value;
  scope_[value] = builder_.unchecked(buffer, at_start.shifted(integer_of(placement->offset, parameters_)));
}

Tensors Lowering::apply_rule(const Operation& operation) {
  Call call(builder_, network_, operation, parameters_, scope_);
  Tensors results = call.apply_rule();
  require(call.declared().size() <= results.size(), "it has only ", results.size(), " outputs");
  for (size_t i = 0; i < call.declared().size(); ++i) {
    require(results[i].type() == call.declared()[i], "it gives ", results[i].type(), ", but ",
            network_.is_traced ? "the trace" : "the file", " says ", call.declared()[i]);
  }
  return results;
}

void Lowering::add(int operation) {
  const Operation& own = network_.operations[operation];
  builder_.subject = own.name;
  if (own.is_opaque) {
    Tensors outputs;
    std::vector<Operand> inputs;
    for (const int value : own.outputs) outputs.push_back(tensor_of(value));
    for (const int value : own.input_values()) inputs.emplace_back(tensor_of(value).value);
    return builder_.node(outputs, std::move(inputs), Node::Opaque{operation});
  }
  const ErrorContext context("the node '" + own.name + "' (" + own.op + ")");
  const Tensors results = apply_rule(own);
  for (size_t i = 0; i < own.outputs.size(); ++i) {
    std::optional<Tensor>& output = scope_[own.outputs[i]];
    if (!output) output = results[i];
    if (output->value != results[i].value) builder_.copy_into(*output, results[i]);
  }
}

void Lowering::add_ports() {
  Program& program = builder_.program;
  for (const int input : network_.inputs) program.inputs.push_back(tensor_of(input).value);
  for (const auto& [constant, stored] : network_.constants)
    program.inputs.push_back(tensor_of(constant).value);
  std::set<int> callers(program.inputs.begin(), program.inputs.end());
  builder_.subject = "output";
  for (const int output : network_.outputs) {
    Tensor tensor = tensor_of(output);
    const bool is_own_buffer = tensor.is_contiguous() &&
                               tensor.count() == builder_.buffer_of(tensor).count() &&
                               callers.count(program.buffer_of(tensor.value)) == 0;
    if (!network_.values[output].placement && !is_own_buffer) tensor = builder_.copy(tensor);
    callers.insert(program.buffer_of(tensor.value));
    program.outputs.push_back(tensor.value);
  }
  program.is_external.resize(program.views.size());
  for (const int buffer : callers) program.is_external[buffer] = true;
}

Program lower(const Network& network, const Parameters& parameters) {
  Lowering lowering(network, parameters);
  for (int value = 0; value < static_cast<int>(network.values.size()); ++value) lowering.place(value);
  const auto define = [&](int value) {
    if (!network.values[value].placement) lowering.define(value);
  };
  for (const int input : network.inputs) define(input);
  for (const auto& [constant, stored] : network.constants) define(constant);
  for (int operation = 0; operation < static_cast<int>(network.operations.size()); ++operation)
    lowering.add(operation);
  lowering.add_ports();
  return std::move(lowering.builder_.program);
}

Program lower_alone(Operation operation, const std::function<TensorType(int value)>& type_of,
                    const Parameters& parameters, const Asked& asked, bool within_limits) {
  Builder builder(within_limits);
  Network network;
  const Dims sizes = asked.sizes.value_or(Dims());
  operation.outputs = {network.add({asked.dtype, {sizes.begin(), sizes.end()}})};
  Scope scope(1);
  for (Operation::Input& input : operation.inputs) {
    int* const value = std::get_if<int>(&input);
    if (value == nullptr) continue;
    builder.program.inputs.push_back(scope.emplace_back(builder.buffer(type_of(*value)))->value);
    *value = static_cast<int>(scope.size()) - 1;
  }
  Call call(builder, network, operation, parameters, scope);
  call.knows_shape = asked.sizes.has_value();
  for (const Tensor& result : call.apply_rule()) builder.program.outputs.push_back(result.value);
  return std::move(builder.program);
}

}  // namespace rekindle::graph
