#include "onnx/trace/trace.h"

#include <utility>

#include "graph/lowering.h"
#include "model/limits.h"
#include "onnx/trace/host_values.h"

namespace rekindle::onnx {
namespace {

thread_local Trace* current_trace = nullptr;

// A loop is unrolled, so this bounds the cost of fusing and planning one network.
constexpr size_t most_operations = 4096;

bool varies(const Request::Attribute& attribute) {
  const auto* number = std::get_if<Number>(&attribute);
  const auto* list = std::get_if<Numbers>(&attribute);
  return (number != nullptr && number->varies()) || (list != nullptr && any_varies(*list));
}

bool sizes_may_vary(const Request& request) {
  if (request.shape && any_varies(*request.shape)) return true;
  for (const auto& [name, attribute] : request.attributes) {
    if (varies(attribute)) return true;
  }
  return std::any_of(request.operands.begin(), request.operands.end(),
                     [](const Tensor& operand) { return operand && any_varies(operand.shape()); });
}

bool is_pointwise(const Request& request) { return request.attributes.count("compute") > 0; }

}  // namespace

Trace::Trace(Runner runner) : runner_(std::move(runner)) { current_trace = this; }

Trace::~Trace() { current_trace = nullptr; }

Trace& Trace::current() { return *current_trace; }

Tensor Trace::input(Dtype dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  tensor.state().slot = slots_++;
  if (is_for_file()) value_of(tensor);
  return tensor;
}

graph::Number Trace::parameter(const Number& number) {
  if (!number.varies()) return number.now();
  section_.parameters.push_back(number.now());
  section_.numbers.push_back(number);
  return graph::Parameter{static_cast<int>(section_.numbers.size()) - 1};
}

graph::Numbers Trace::parameters(const Numbers& list) {
  graph::Numbers made;
  for (const Number& number : list) made.push_back(parameter(number));
  return made;
}

// The tensors among its inputs are their places in the request.
graph::Operation Trace::operation_for(const Request& request) {
  graph::Operation operation{request.op, subject, {}, {}, {}};
  for (const Tensor& operand : request.operands) {
    const auto place = static_cast<int>(operation.inputs.size());
    operation.inputs.push_back(operand ? graph::Operation::Input(place) : std::monostate());
  }
  for (const auto& [name, given] : request.attributes) {
    graph::Operation::Attribute& attribute = operation.attributes[name];
    if (const auto* number = std::get_if<Number>(&given)) attribute = parameter(*number);
    if (const auto* list = std::get_if<Numbers>(&given)) attribute = parameters(*list);
    if (const auto* word = std::get_if<std::string>(&given)) attribute = *word;
  }
  return operation;
}

graph::Program Trace::lower(graph::Operation operation, const Request& request) {
  const graph::Asked asked{request.dtype ? *request.dtype : request.operands.at(0).dtype(),
                           request.shape ? std::optional(sizes_now(*request.shape)) : std::nullopt};
  const auto type_of = [&](int place) { return request.operands[place].type_now(); };
  return graph::lower_alone(std::move(operation), type_of, section_.parameters, asked, false);
}

std::optional<Tensor> Trace::on_host(const graph::Operation& operation, const Request& request) {
  std::vector<Numbers> inputs;
  for (const Tensor& operand : request.operands) {
    if (!operand) continue;
    if (!operand.state().elements) return std::nullopt;
    inputs.push_back(*operand.state().elements);
  }
  const graph::Program program = lower(operation, request);
  const View& result = program.views[program.outputs[0]];
  if (program.outputs.size() > 1 || result.count() > most_host_elements || !is_host_dtype(result.dtype))
    return std::nullopt;
  std::optional<Numbers> elements = evaluate(program, inputs);
  if (!elements) return std::nullopt;
  return Tensor(result.dtype, Shape(result.sizes.begin(), result.sizes.end()), std::move(*elements));
}

Tensors Trace::results_of(const graph::Operation& operation, const Request& request, bool may_vary) {
  const graph::Program program = lower(operation, request);
  if (request.shape) return {Tensor(program.views[program.outputs[0]].dtype, *request.shape)};
  Tensors results;
  for (const int output : program.outputs) {
    const View& view = program.views[output];
    if (may_vary && is_for_file() && view.count() == 0) fail(ErrorKind::unsupported, "its result is empty");
    Shape shape(view.sizes.begin(), view.sizes.end());
    for (Number& size : shape) {
      if (may_vary)
        size = is_for_file() ? Number::symbol(concat("#", ++symbols_), size.now().integer()) : size.varying();
    }
    results.emplace_back(view.dtype, shape);
  }
  return results;
}

Tensors Trace::add(const Request& request) {
  if (!is_for_file() && section_.network.operations.size() >= most_operations) runner_(close(), -1);
  if (section_.network.operations.size() > model::limits::nodes)
    fail(ErrorKind::unsupported, "a file holds at most ", model::limits::nodes, " nodes");
  graph::Operation operation = operation_for(request);
  const bool may_vary = sizes_may_vary(request);
  if (const std::optional<Tensor> known = may_vary ? std::nullopt : on_host(operation, request))
    return {*known};

  Tensors results = results_of(operation, request, may_vary);
  if (is_empty(results[0])) return results;

  // A single element that the host knows is a kernel's argument, unless it decides the result's rank.
  int rank = request.shape ? results[0].rank() : 0;
  for (const Tensor& operand : request.operands) {
    if (operand && !operand.number()) rank = std::max(rank, operand.rank());
  }
  for (size_t i = 0; i < request.operands.size(); ++i) {
    const Tensor& operand = request.operands[i];
    if (!operand) continue;
    const std::optional<Number> number = operand.number();
    if (number && is_pointwise(request) && (operand.rank() <= rank || !may_vary)) {
      operation.inputs[i] = parameter(*number);
    } else {
      operation.inputs[i] = value_of(operand);
    }
  }
  for (const Tensor& result : results) {
    operation.outputs.push_back(define(result));
    made_.push_back(result.watch());
    if (!is_for_file() || !may_vary || request.shape) continue;
    for (const Number& size : result.shape()) symbol_values_[size.head()] = operation.outputs.back();
  }
  section_.network.operations.push_back(std::move(operation));
  return results;
}

int Trace::define(const Tensor& tensor) {
  Tensor::State& state = tensor.state();
  state.section = section_number_;
  return state.value = section_.network.add({state.dtype, parameters(state.shape)});
}

// Puts elements that vary on the device, through kernels' arguments.
int Trace::assemble(const Tensor& tensor) {
  graph::Network& network = section_.network;
  const Dtype dtype = tensor.dtype();
  graph::Operation joining{"concatenate", subject, {}, {{"dim", Scalar(0)}}, {}};
  for (const Number& element : *tensor.state().elements) {
    const int value = network.add({dtype, {Scalar(1)}});
    const std::string compute = traits(dtype).name;
    network.operations.push_back({"identity",
                                  subject,
                                  {parameter(element)},
                                  {{"compute", compute}, {"scalars", graph::Numbers()}},
                                  {value}});
    joining.inputs.emplace_back(value);
  }
  const int joined = network.add({dtype, {Scalar(static_cast<int64_t>(joining.inputs.size()))}});
  joining.outputs = {joined};
  network.operations.push_back(std::move(joining));
  network.operations.push_back({"reshape", subject, {joined}, {}, {define(tensor)}});
  return tensor.state().value;
}

int Trace::value_of(const Tensor& tensor) {
  Tensor::State& state = tensor.state();
  if (state.section == section_number_) return state.value;
  if (is_empty(tensor)) fail(ErrorKind::unsupported, "it cannot take an empty tensor, ", tensor.type_now());
  if (state.slot >= 0) {
    section_.input_slots.push_back(state.slot);
    return section_.network.inputs.emplace_back(define(tensor));
  }
  require(state.constant || state.elements, "it needs a result that an operator on empty tensors left out");
  if (!state.constant && any_varies(*state.elements)) return assemble(tensor);
  if (!state.constant)
    state.constant =
        std::make_shared<const Constant>(Constant{tensor.type_now(), encode(state.dtype, *state.elements)});
  const auto [known, is_new] = constant_values_.emplace(state.constant.get(), -1);
  if (!is_new) return known->second;
  section_.constants.push_back(state.constant);
  section_.network.constants[define(tensor)] = {state.constant->type, state.constant->bytes};
  return known->second = state.value;
}

// Drops what no output depends on. A file also needs the operations whose sizes its formulas name.
void Trace::prune() {
  graph::Network& network = section_.network;
  std::vector<bool> is_needed(network.values.size());
  const std::function<void(const Number&)> need = [&](const Number& number) {
    if (!number.varies()) return;
    if (const auto found = symbol_values_.find(number.head()); found != symbol_values_.end())
      is_needed[found->second] = true;
    std::for_each(number.operands().begin(), number.operands().end(), need);
  };
  std::for_each(conditions_.begin(), conditions_.end(), need);
  for (const int output : network.outputs) is_needed[output] = true;
  std::vector<graph::Operation> kept;
  for (auto at = network.operations.rbegin(); at != network.operations.rend(); ++at) {
    if (std::none_of(at->outputs.begin(), at->outputs.end(), [&](int value) { return is_needed[value]; }))
      continue;
    for (const int value : at->input_values()) is_needed[value] = true;
    for (const int index : network.parameters_of(*at)) need(section_.numbers[index]);
    kept.push_back(std::move(*at));
  }
  network.operations.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  for (auto at = network.constants.begin(); at != network.constants.end();)
    at = is_needed[at->first] ? std::next(at) : network.constants.erase(at);
}

// Whatever is still held may be used later, so it becomes an output.
Section Trace::close() {
  for (const std::weak_ptr<Tensor::State>& watched : std::exchange(made_, {})) {
    const std::shared_ptr<Tensor::State> state = watched.lock();
    if (!state || state->slot >= 0) continue;
    section_.output_slots.push_back(state->slot = slots_++);
    section_.network.outputs.push_back(state->value);
  }
  prune();
  constant_values_.clear();
  ++section_number_;
  return std::exchange(section_, {});
}

Section Trace::finish(const Tensors& results, std::vector<int>& slots) {
  made_.clear();
  for (const Tensor& result : results) {
    if (result.state().slot >= 0 || is_empty(result)) continue;
    result.state().value = value_of(result);
    made_.push_back(result.watch());
  }
  Section last = close();
  for (const Tensor& result : results) slots.push_back(is_empty(result) ? -1 : result.state().slot);
  return last;
}

bool Trace::holds(const Number& condition) {
  const bool answer = !condition.now().is_zero();
  if (is_for_file() && condition.varies())
    conditions_.push_back(answer ? condition : Number::apply("not", {condition}));
  return answer;
}

const Numbers& Trace::read(const Tensor& tensor) {
  Tensor::State& state = tensor.state();
  if (state.elements) return *state.elements;
  if (is_empty(tensor)) return state.elements.emplace();
  if (state.constant) return state.elements.emplace(decode(state.dtype, state.constant->bytes));
  if (is_for_file()) fail(ErrorKind::unsupported, "its sizes or its course depend on data");
  Section finished = state.slot < 0 ? close() : Section();
  Numbers elements = decode(state.dtype, runner_(std::move(finished), state.slot));
  for (Number& element : elements) element = element.varying();
  return state.elements.emplace(std::move(elements));
}

int64_t fixed(const Number& integer) {
  holds(integer == integer.now().integer());
  return integer.now().integer();
}

Integers fixed(const Numbers& integers) {
  Integers list;
  for (const Number& integer : integers) list.push_back(fixed(integer));
  return list;
}

bool allows(const Number& condition) {
  return !condition.now().is_zero() && !(condition.varies() && Trace::current().is_for_file());
}

Number read_one(const Tensor& tensor) {
  if (!holds(tensor.count() == 1)) fail(ErrorKind::value, "it needs one number, not ", tensor.type_now());
  return read(tensor)[0];
}

// No tensor of a file is empty, so the answer "no" assumes nothing more.
bool is_empty(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto zero =
      std::find_if(shape.begin(), shape.end(), [](const Number& size) { return size.now().is_zero(); });
  return zero != shape.end() && holds(*zero == 0);
}

}  // namespace rekindle::onnx
