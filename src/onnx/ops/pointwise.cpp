#include "onnx/ops/pointwise.h"

namespace rekindle::onnx {
namespace {

Mapping row(const char* op, const char* expression) {
  return {op, "", [expression](const Call& call) { return pointwise(expression, call.inputs); }};
}

Tensor fold(const char* expression, const Tensors& inputs, const Numbers& scalars = {}) {
  Tensor result = inputs.at(0);
  for (size_t i = 1; i < inputs.size(); ++i) result = pointwise(expression, {result, inputs[i]}, scalars);
  return result;
}

Results power(const Call& call) {
  const Tensor base = call[0];
  if (const std::optional<Number> exponent = call[1].number(); exponent && call[1].rank() <= base.rank()) {
    if (exponent->is_always(2)) return pointwise("square", {base});
    if (exponent->is_always(3)) return pointwise("cube", {base});
  }
  return pointwise("pow", {base, call[1]});
}

const char* objection_to_power(const Node& node) {
  const bool would_round = is_integer(*node.inputs[0].dtype) && !is_integer(*node.inputs[1].dtype);
  return would_round ? "an integer to a fractional power" : nullptr;
}

Results clip(const Call& call) {
  Tensor result = call[0];
  if (call[1] || call->has("min"))
    result = pointwise("maximum", {result, call[1] ? call[1] : call->real("min")});
  if (call[2] || call->has("max"))
    result = pointwise("minimum", {result, call[2] ? call[2] : call->real("max")});
  return result;
}

Results is_infinite(const Call& call) {
  const auto test = [&](const char* attribute, const char* expression) {
    return call->integer(attribute, 1) != 0 ? pointwise(expression, {call[0]})
                                            : full(call[0].shape(), Dtype::b8, 0);
  };
  return pointwise("logical_or", {test("detect_positive", "isposinf"), test("detect_negative", "isneginf")});
}

Results sign(const Call& call) {
  const Tensor x = call[0], signs = pointwise("sgn", {x});
  return is_floating(x.dtype()) ? where(equal(x, x), signs, x) : signs;
}

Results shrink(const Call& call) {
  const double width = call->real("lambd", 0.5), bias = call->real("bias", 0);
  const Tensor x = is_integer(call[0].dtype()) ? cast(call[0], Dtype::f32) : call[0];
  return cast(where(x < -width, x + bias, where(width < x, x - bias, 0)), call[0].dtype());
}

Results dropout(const Call& call) { return Tensors{call[0], full(call[0].shape(), Dtype::b8, 1)}; }

const char* objection_to_dropout(const Node& node) {
  if (node.version < 10 && node.has_output(1)) return "a mask of floats";
  if (!node.has_input(2)) return nullptr;
  const std::optional<Number>& training = node.inputs[2].number;
  return training && training->is_always(0) ? nullptr : "it may be training";
}

Tensor swish(const Tensor& x, double alpha) { return x * pointwise("sigmoid", {x * alpha}); }

Results activate(const Call& call) {
  return activation(call->op, call[0], joined(call->list("alpha"), call->list("beta")));
}

// clang-format off
const MappingTable rows{
    row("Abs", "abs"), row("Acos", "acos"), row("Acosh", "acosh"), row("Asin", "asin"), row("Asinh", "asinh"),
    row("Atan", "atan"), row("Atanh", "atanh"), row("Ceil", "ceil"), row("Cos", "cos"), row("Cosh", "cosh"),
    row("Erf", "erf"), row("Exp", "exp"), row("Floor", "floor"), row("Log", "log"), row("Neg", "neg"),
    row("Reciprocal", "reciprocal"), row("Round", "round"), row("Sin", "sin"), row("Sinh", "sinh"),
    row("Sqrt", "sqrt"), row("Tan", "tan"), row("Mul", "mul"),
    row("Equal", "eq"), row("Greater", "gt"), row("GreaterOrEqual", "ge"), row("Less", "lt"), row("LessOrEqual", "le"),
    row("And", "logical_and"), row("Not", "logical_not"), row("Or", "logical_or"), row("Xor", "logical_xor"),
    row("BitwiseAnd", "bitwise_and"), row("BitwiseNot", "bitwise_not"), row("BitwiseOr", "bitwise_or"),
    row("BitwiseXor", "bitwise_xor"),
    row("HardSwish", "hardswish"), row("Mish", "mish"), row("Relu", "relu"), row("Sigmoid", "sigmoid"),
    row("Tanh", "tanh"), row("com.microsoft.Gelu", "gelu"),

    {"Add", "", [](const Call& call) { return call[0] + call[1]; }},
    {"Sub", "", [](const Call& call) { return call[0] - call[1]; }},
    {"Div", "", [](const Call& call) { return call[0] / call[1]; }},
    {"Mod", "fmod", [](const Call& call) { return pointwise(call->flag("fmod") ? "fmod" : "remainder", call.inputs); }},
    {"Pow", "", power, objection_to_power},
    {"Max", "", [](const Call& call) { return fold("maximum", call.inputs); }},
    {"Min", "", [](const Call& call) { return fold("minimum", call.inputs); }},
    {"Sum", "", [](const Call& call) { return fold("add", call.inputs, {1}); }},
    {"Mean", "", [](const Call& call) { return fold("add", call.inputs, {1}) / static_cast<int>(call.inputs.size()); }},
    {"BitShift", "direction", [](const Call& call) {
       return pointwise(call->word("direction", "") == "LEFT" ? "shift_left" : "shift_right", call.inputs); }},
    {"Clip", "min max", clip},
    {"Sign", "", sign},
    {"IsInf", "detect_negative detect_positive", is_infinite},
    {"IsNaN", "", [](const Call& call) { return pointwise("ne", {call[0], call[0]}); }},
    {"Where", "", [](const Call& call) { return where(call[0], call[1], call[2]); }},
    {"Identity", "", [](const Call& call) { return call[0]; }},
    {"Dropout", "ratio seed", dropout, objection_to_dropout},
    // The last two attributes are for float8 alone.
    {"Cast", "to saturate round_mode", [](const Call& call) { return cast(call[0], call.result_dtype()); }},
    {"CastLike", "saturate round_mode", [](const Call& call) { return cast(call[0], call.result_dtype()); }},
    {"BitCast", "to", [](const Call& call) { return add({"reinterpret", {call[0]}, {}, call.result_dtype(), call[0].shape()}); }},

    {"Elu", "alpha", activate},
    {"HardSigmoid", "alpha beta", activate},
    {"LeakyRelu", "alpha", activate},
    {"Softplus", "", activate},
    {"Softsign", "", activate},
    {"ThresholdedRelu", "alpha", activate},
    {"Celu", "alpha", [](const Call& call) {
       return pointwise("elu", {call[0]}, {call->real("alpha", 1), 1, 1 / call->real("alpha", 1)}); }},
    {"Selu", "alpha gamma", [](const Call& call) {
       return pointwise("elu", {call[0]}, {call->real("alpha"), call->real("gamma"), 1}); }},
    {"PRelu", "", [](const Call& call) { return where(call[0] < 0, call[0] * call[1], call[0]); }},
    {"Shrink", "bias lambd", shrink},
    {"Swish", "alpha", [](const Call& call) { return swish(call[0], call->real("alpha", 1)); }},
    {"Gelu", "approximate", [](const Call& call) {
       return pointwise(call->word("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu", {call[0]}); }},
    {"com.microsoft.BiasGelu", "", [](const Call& call) { return pointwise("gelu", {call[0] + call[1]}); }},
    {"com.microsoft.FastGelu", "", [](const Call& call) { return pointwise("gelu_tanh", {plus(call[0], call[1])}); }},
    {"com.microsoft.QuickGelu", "alpha", [](const Call& call) { return swish(call[0], call->real("alpha", 1.702F)); }},
};
// clang-format on

using Activation = Tensor (*)(const Tensor&, const Numbers&);

const std::map<std::string_view, Activation>& activations() {
  using X = const Tensor&;
  using Given = const Numbers&;
  static const auto& table = *new std::map<std::string_view, Activation>{
      {"", [](X x, Given) { return x; }},
      {"Relu", [](X x, Given) { return pointwise("relu", {x}); }},
      {"Sigmoid", [](X x, Given) { return pointwise("sigmoid", {x}); }},
      {"Tanh", [](X x, Given) { return pointwise("tanh", {x}); }},
      {"HardSwish", [](X x, Given) { return pointwise("hardswish", {x}); }},
      {"Softplus",
       [](X x, Given) {
         return pointwise("softplus", {x}, {1, 40});
       }},
      {"Softsign", [](X x, Given) { return x / (pointwise("abs", {x}) + 1); }},
      {"Elu",
       [](X x, Given given) {
         return pointwise("elu", {x}, {given.at(0), 1, 1});
       }},
      {"LeakyRelu", [](X x, Given given) { return pointwise("leaky_relu", {x}, {given.at(0)}); }},
      {"ThresholdedRelu", [](X x, Given given) { return where(given.at(0) < x, x, 0); }},
      {"Clip",
       [](X x, Given given) {
         return pointwise("clamp", {x, given.at(0), given.at(1)});
       }},
      {"HardSigmoid",
       [](X x, Given given) {
         return pointwise("clamp", {x * given.at(0) + given.at(1), 0, 1});
       }},
  };
  return table;
}

}  // namespace

Tensor activation(const std::string& name, const Tensor& x, const Numbers& parameters) {
  return activations().at(name)(x, parameters);
}

const char* objection_to_activation(const Node& node) {
  return activations().count(node.word("activation", "")) > 0 ? nullptr : "its activation";
}

}  // namespace rekindle::onnx
