#include "torch/python/graph_bindings.h"

#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/jit/python/pybind_utils.h>

#include "graph/layouts.h"
#include "graph/limits.h"
#include "graph/registry.h"
#include "ops/convolution/convolution.h"
#include "ops/packed/formats.h"
#include "torch/dispatch/iterator.h"
#include "torch/dispatch/overlap.h"
#include "torch/graph/compiled_graph.h"
#include "torch/python/python_types.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;
using Value = Argument::Value;

graph::Number number_of(py::handle given) {
  if (py::isinstance<graph::Parameter>(given)) return given.cast<graph::Parameter>();
  return PyFloat_Check(given.ptr()) ? Scalar(given.cast<double>()) : Scalar(given.cast<int64_t>());
}

graph::Numbers parameters_of(const py::sequence& given) {
  graph::Numbers numbers;
  for (const py::handle& number : given) numbers.push_back(number_of(number));
  return numbers;
}

std::vector<int> indices_of(const std::vector<Value>& values) {
  std::vector<int> indices(values.size());
  std::transform(values.begin(), values.end(), indices.begin(), [](Value value) { return value.index; });
  return indices;
}

Value add_value(CompiledGraph& self, std::optional<Value> buffer, c10::ScalarType dtype,
                const py::sequence& sizes, const py::sequence& strides, const py::object& offset) {
  const Value added{static_cast<int>(self.network.values.size())};
  self.network.add(
      {dtype_of(dtype), parameters_of(sizes),
       graph::Value::Placement{buffer.value_or(added).index, parameters_of(strides), number_of(offset)}});
  return added;
}

graph::Operation::Input input_of(py::handle given) {
  if (given.is_none()) return std::monostate();
  if (py::isinstance<Value>(given)) return given.cast<Value>().index;
  return number_of(given);
}

graph::Operation::Attribute attribute_of(py::handle given) {
  if (py::isinstance<py::str>(given)) return given.cast<std::string>();
  if (py::isinstance<py::list>(given)) return parameters_of(given.cast<py::sequence>());
  return number_of(given);
}

void add_operation(CompiledGraph& self, const std::string& op, const std::string& name,
                   const py::sequence& inputs, const py::dict& attributes,
                   const std::vector<Value>& outputs) {
  graph::Operation operation{op, name, {}, {}, indices_of(outputs)};
  for (const py::handle& input : inputs) operation.inputs.push_back(input_of(input));
  for (const auto& [key, given] : attributes)
    operation.attributes[key.cast<std::string>()] = attribute_of(given);
  self.network.operations.push_back(std::move(operation));
}

bool varies(py::handle given) {
  if (py::isinstance<py::list>(given)) return std::any_of(given.begin(), given.end(), varies);
  return py::isinstance<Value>(given) || py::isinstance<graph::Parameter>(given);
}

c10::TypePtr without_optional(const c10::TypePtr& type) {
  return type->kind() == c10::TypeKind::OptionalType ? type->containedType(0) : type;
}

// `type` has int for SymInt and for enumerations, and `real_type` is as declared.
Argument argument_of(py::handle given, const c10::TypePtr& type, const c10::TypePtr& real_type,
                     std::optional<int32_t> length, graph::Operation& node) {
  if (!varies(given)) return {torch::jit::toIValue(given, real_type, length)};
  if (py::isinstance<graph::Parameter>(given))
    return {given.cast<graph::Parameter>(), without_optional(type)->kind()};
  if (py::isinstance<Value>(given)) {
    node.inputs.emplace_back(given.cast<Value>().index);
    return {given.cast<Value>()};
  }
  Argument::List list{without_optional(type)->containedType(0), {}};
  for (const py::handle item : given)
    list.items.push_back(argument_of(item, list.element, list.element, {}, node));
  return {std::move(list)};
}

void add_call(CompiledGraph& self, const std::string& op, const std::string& overload,
              const std::string& name, const py::list& arguments,
              const std::vector<std::optional<Value>>& results) {
  OpaqueCall call{c10::Dispatcher::singleton().findSchemaOrThrow(op.c_str(), overload.c_str()), {}, {}};
  graph::Operation node{op, name, {}, {}, {}, true};
  const torch::jit::ToIValueAllowNumbersAsTensors numbers_as_tensors(true);
  for (const c10::Argument& formal : call.op.schema().arguments()) {
    call.arguments.push_back(
        argument_of(arguments[call.arguments.size()], formal.type(), formal.real_type(), formal.N(), node));
  }
  for (const std::optional<Value>& result : results) {
    call.results.push_back(result ? result->index : -1);
    if (result) node.outputs.push_back(result->index);
  }
  self.calls.emplace(self.network.operations.size(), std::move(call));
  self.network.operations.push_back(std::move(node));
}

// Empties `inputs`, so that the caller does not keep them alive.
std::vector<Tensor> run(CompiledGraph& self, py::list inputs, const py::sequence& parameters) {
  auto tensors = inputs.cast<std::vector<std::optional<Tensor>>>();
  inputs.attr("clear")();
  std::vector<Tensor> taken;
  taken.reserve(tensors.size());
  for (std::optional<Tensor>& tensor : tensors) taken.push_back(std::move(tensor).value_or(Tensor()));
  std::vector<at::Scalar> numbers;
  for (const py::handle& number : parameters)
    numbers.push_back(PyFloat_Check(number.ptr()) ? at::Scalar(number.cast<double>())
                                                  : at::Scalar(number.cast<int64_t>()));
  const py::gil_scoped_release unlocked;
  return self.run(std::move(taken), numbers);
}

bool writes_overlap(const py::list& arguments, const std::vector<size_t>& written) {
  std::vector<Use> uses(arguments.size());
  for (size_t i = 0; i < uses.size(); ++i) {
    PyObject* argument = arguments[i].ptr();
    if (THPVariable_Check(argument)) uses[i].tensor = &THPVariable_Unpack(argument);
  }
  for (const size_t place : written) uses.at(place).is_written = true;
  return may_conflict(uses);
}

bool gains_from_channels_last(const std::vector<std::tuple<c10::ScalarType, int, bool>>& given,
                              const py::function& suits) {
  std::vector<graph::ConvolutionKind> convolutions;
  convolutions.reserve(given.size());
  for (const auto& [type, rank, has_groups] : given)
    convolutions.push_back({dtype_of(type), rank, has_groups});
  return graph::gains_from_channels_last(
      convolutions, [&](Dtype dtype) { return suits(scalar_type_of(dtype)).cast<bool>(); });
}

// What the front ends ask of the tables.
void bind_tables(py::module_& module) {
  using ops::Expression;
  py::class_<Expression>(module, "Expression")
      .def_property_readonly("inputs", [](const Expression& row) { return row.arity.inputs; })
      .def_property_readonly("scalars", [](const Expression& row) { return row.arity.scalars; })
      .def_property_readonly("gives_truth",
                             [](const Expression& row) { return row.result == ops::Result::boolean; })
      .def_property_readonly("gives_real",
                             [](const Expression& row) { return row.result == ops::Result::real; })
      .def_property_readonly("gives_complex",
                             [](const Expression& row) { return row.result == ops::Result::complex; })
      .def_property_readonly("is_precise",
                             [](const Expression& row) { return row.numbers == ops::Numbers::precise; })
      .def("takes", [](const Expression& row, c10::ScalarType type) { return row.takes(dtype_of(type)); })
      .def("fuses_in",
           [](const Expression& row, c10::ScalarType type) { return row.fuses_in(dtype_of(type)); });
  module.def("expression", ops::expression, py::return_value_policy::reference);
  module.def("expressions_by_operator", [] { return expressions_by_operator(); });
  module.def("has_operator", [](const std::string& name) { return graph::find_operator(name).has_value(); });
  module.def("graph_dtypes", [] {
    std::vector<c10::ScalarType> types;
    for (const DtypeTraits& row : dtype_table) {
      if (graph::can_hold(row.dtype)) types.push_back(scalar_type_of(row.dtype));
    }
    return types;
  });
  module.def("packed_formats", [] {
    std::vector<std::string> names;
    for (const ops::PackedFormat& format : ops::packed_formats::table) names.emplace_back(format.name);
    return names;
  });
  module.attr("LONGEST_FUSED_ROW") = graph::longest_row_for_two_passes;
  module.attr("MOST_DIMENSIONS") = graph::limits::rank;
}

}  // namespace

void bind_graphs(py::module_& module) {
  const py::class_<Value> value(module, "Value");
  py::class_<graph::Parameter>(module, "Parameter").def(py::init<int>());
  py::class_<CompiledGraph>(module, "Graph")
      .def(py::init())
      .def("add_value", add_value)
      .def("add_operation", add_operation)
      .def("add_call", add_call)
      .def("finish",
           [](CompiledGraph& self, c10::Device device, const std::vector<Value>& inputs,
              const std::vector<Value>& outputs) {
             self.device = device;
             self.network.is_traced = true;
             self.network.inputs = indices_of(inputs);
             self.network.outputs = indices_of(outputs);
           })
      .def("run", torch::wrap_pybind_function(run));
  module.def("writes_overlap", writes_overlap);
  module.def("gains_from_channels_last", gains_from_channels_last);
  module.def("suits_channels_last", [](c10::Device device, c10::ScalarType dtype) {
    return ops::suits_channels_last(current_stream(device.index()), dtype_of(dtype));
  });
  bind_tables(module);
}

}  // namespace rekindle::adapter
