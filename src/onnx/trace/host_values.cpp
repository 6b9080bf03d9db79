#include "onnx/trace/host_values.h"

#include <cmath>
#include <cstring>
#include <map>

#include "base/recovery.h"

namespace rekindle::onnx {
namespace {

template <class Element>
Element element_at(const char* place) {
  Element element;
  std::memcpy(&element, place, sizeof element);
  return element;
}

// Of 16 bits.
double narrow_float(uint16_t bits, int fraction_bits) {
  const int highest = (1 << (15 - fraction_bits)) - 1, exponent = bits >> fraction_bits & highest,
            fraction = bits & ((1 << fraction_bits) - 1);
  const double magnitude = exponent == highest
                               ? (fraction == 0 ? HUGE_VAL : std::nan(""))
                               : std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                            std::max(exponent, 1) - highest / 2 - fraction_bits);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

Number decode_one(Dtype dtype, const char* place) {
  switch (dtype) {
    case Dtype::f64:
      return element_at<double>(place);
    case Dtype::f32:
      return element_at<float>(place);
    case Dtype::f16:
    case Dtype::bf16:
      return narrow_float(element_at<uint16_t>(place), traits(dtype).fraction_bits);
    case Dtype::i64:
      return element_at<int64_t>(place);
    case Dtype::i32:
      return element_at<int32_t>(place);
    case Dtype::i16:
      return element_at<int16_t>(place);
    case Dtype::i8:
      return element_at<int8_t>(place);
    default:
      return element_at<uint8_t>(place);
  }
}

// Raises where the device would wrap around, or has rules of its own for infinity and NaN.
Number converted(const Number& number, Dtype dtype) {
  require(is_host_dtype(dtype), "the host does not compute in ", dtype);
  if (dtype == Dtype::b8) return number != 0;
  Number result = dtype == Dtype::f32   ? single(number)
                  : dtype == Dtype::f64 ? real(number)
                  : number.is_integer() ? number
                                        : Number::apply("trunc", {number});
  const double value = result.now().real();
  require(std::isfinite(value) && (dtype != Dtype::i32 || std::abs(value) <= INT32_MAX), "it overflows");
  return result;
}

using Function = Number (*)(const Numbers&);

// A row's operands are its inputs and then its scalars.
const std::map<std::string_view, Function>& functions() {
  using In = const Numbers&;
  static const auto& table = *new std::map<std::string_view, Function>{
      {"identity", [](In in) { return in[0]; }},
      {"add", [](In in) { return in[0] + in[2] * in[1]; }},
      {"sub", [](In in) { return in[0] - in[2] * in[1]; }},
      {"mul", [](In in) { return in[0] * in[1]; }},
      {"div", [](In in) { return in[0] / in[1]; }},
      {"div_trunc", [](In in) { return Number::apply("truncdiv", in); }},
      {"remainder", [](In in) { return Number::apply("mod", in); }},
      {"reciprocal", [](In in) { return 1.0 / in[0]; }},
      {"square", [](In in) { return in[0] * in[0]; }},
      {"pow", [](In in) { return Number::apply("pow", in); }},
      {"sqrt",
       [](In in) {
         return Number::apply("pow", {in[0], 0.5});
       }},
      {"neg", [](In in) { return -in[0]; }},
      {"abs", [](In in) { return larger(in[0], -in[0]); }},
      {"floor", [](In in) { return Number::apply("floor", in); }},
      {"ceil", [](In in) { return Number::apply("ceil", in); }},
      {"maximum", [](In in) { return larger(in[0], in[1]); }},
      {"minimum", [](In in) { return smaller(in[0], in[1]); }},
      {"eq", [](In in) { return in[0] == in[1]; }},
      {"ne", [](In in) { return in[0] != in[1]; }},
      {"lt", [](In in) { return in[0] < in[1]; }},
      {"le", [](In in) { return in[0] <= in[1]; }},
      {"gt", [](In in) { return in[1] < in[0]; }},
      {"ge", [](In in) { return in[1] <= in[0]; }},
      {"where", [](In in) { return choose(in[0], in[1], in[2]); }},
      {"logical_not", [](In in) { return Number::apply("not", in); }},
      {"logical_and", [](In in) { return Number::apply("and", in); }},
      {"logical_or", [](In in) { return Number::apply("or", in); }},
      {"arange", [](In in) { return in[0] + in[1] * in[2]; }},
  };
  return table;
}

class Evaluator {
 public:
  Evaluator(const graph::Program& program, const std::vector<Numbers>& inputs) : program_(program) {
    for (size_t i = 0; i < inputs.size(); ++i) buffers_[program.inputs[i]] = inputs[i];
  }

  // False if the node is of a kind that only the device runs.
  bool run(const graph::Node& node) {
    if (const auto* work = node.as<graph::Node::Pointwise>()) return pointwise(node, *work);
    if (const auto* work = node.as<graph::Node::Reduction>()) return reduce(node, *work);
    if (const auto* work = node.as<graph::Node::Lookup>()) return look_up(node, *work);
    return false;
  }

  // An element, by its number in row-major order, of the value broadcast to the shape.
  Number& at(int value, const Dims& shape, int64_t number, int64_t shift = 0) {
    const View view = program_.views[value].expanded(shape);
    int64_t place = static_cast<int64_t>(view.address) / size_of(view.dtype) + shift;
    for (int d = shape.size() - 1; d >= 0; number /= shape[d--]) place += number % shape[d] * view.strides[d];
    const int buffer = program_.buffer_of(value);
    return buffers_.try_emplace(buffer, program_.views[buffer].span(), 0).first->second.at(place);
  }

 private:
  bool pointwise(const graph::Node& node, const graph::Node::Pointwise& work) {
    const auto found = functions().find(work.expression->name);
    if (found == functions().end()) return false;
    const View& output = program_.views[node.outputs[0]];
    for (int64_t i = 0; i < output.count(); ++i) {
      Numbers operands;
      for (const graph::Operand& input : node.inputs)
        operands.push_back(converted(at(std::get<int>(input), output.sizes, i), work.compute));
      for (const Scalar& scalar : work.scalars)
        operands.push_back(is_integer(work.compute) ? Number(scalar.integer()) : Number(scalar.real()));
      if (work.expression->arity.has_context) operands.emplace_back(i);
      at(node.outputs[0], output.sizes, i) = converted(found->second(operands), output.dtype);
    }
    return true;
  }

  // Of all elements.
  bool reduce(const graph::Node& node, const graph::Node::Reduction& work) {
    const std::map<std::string_view, const char*> folds{{"sum", "add"}, {"prod", "mul"}, {"max", "max"},
                                                        {"min", "min"}, {"all", "and"},  {"any", "or"}};
    const auto found = folds.find(work.reduction->name);
    const View &input = program_.input(node, 0), &output = program_.views[node.outputs[0]];
    if (found == folds.end() || output.count() != 1 || !is_integer(input.dtype)) return false;
    Numbers elements;
    for (int64_t i = 0; i < input.count(); ++i)
      elements.push_back(at(std::get<int>(node.inputs[0]), input.sizes, i));
    at(node.outputs[0], output.sizes, 0) =
        converted(elements.size() == 1 ? elements[0] : Number::apply(found->second, elements), output.dtype);
    return true;
  }

  bool look_up(const graph::Node& node, const graph::Node::Lookup& work) {
    const Dims& shape = program_.views[node.outputs[0]].sizes;
    for (int64_t i = 0; i < rekindle::product(shape); ++i) {
      const Number& given = at(std::get<int>(node.inputs[1]), shape, i);
      int64_t index = given.now().integer();
      if (index < 0 && work.rule->wraps) index += work.size;
      if (work.moves_output || given.varies() || index < 0 || index >= work.size) return false;
      at(node.outputs[0], shape, i) = at(std::get<int>(node.inputs[0]), shape, i, index * work.stride);
    }
    return true;
  }

  const graph::Program& program_;
  std::map<int, Numbers> buffers_;
};

}  // namespace

bool is_host_dtype(Dtype dtype) {
  return dtype == Dtype::b8 || dtype == Dtype::i32 || dtype == Dtype::i64 || dtype == Dtype::f32 ||
         dtype == Dtype::f64;
}

Numbers decode(Dtype dtype, std::string_view bytes) {
  Numbers elements;
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype))
    elements.push_back(decode_one(dtype, &bytes[at]));
  return elements;
}

std::string encode(Dtype host_dtype, const Numbers& elements) {
  std::string bytes;
  const auto append = [&](auto element) {  // the low bytes of an integer come first
    bytes.append(reinterpret_cast<const char*>(&element), size_of(host_dtype));
  };
  for (const Number& element : elements) {
    if (host_dtype == Dtype::f32) {
      append(static_cast<float>(element.now().real()));
    } else {
      host_dtype == Dtype::f64 ? append(element.now().real()) : append(element.now().integer());
    }
  }
  return bytes;
}

std::optional<Numbers> evaluate(const graph::Program& program, const std::vector<Numbers>& inputs) {
  Evaluator evaluator(program, inputs);
  bool is_done = false;
  attempt({ErrorKind::runtime}, [&] {
    is_done = std::all_of(program.nodes.begin(), program.nodes.end(),
                          [&](const graph::Node& node) { return evaluator.run(node); });
  });
  if (!is_done) return std::nullopt;
  const View& output = program.views[program.outputs[0]];
  Numbers elements;
  for (int64_t i = 0; i < output.count(); ++i)
    elements.push_back(evaluator.at(program.outputs[0], output.sizes, i));
  return elements;
}

}  // namespace rekindle::onnx
