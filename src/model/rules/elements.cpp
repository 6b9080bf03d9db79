// Pointwise operators and reductions. A file only picks a row of these tables, so its text reaches no kernel.
#include "model/call.h"
#include "ops/pointwise/pointwise.h"
#include "ops/reduce/reduce.h"

namespace rekindle::model {
namespace {

using Kind = graph::Node::Kind;

struct Signature {
  int inputs, scalars;
  std::vector<const char*> names;
};

const FaultSite failed_check(ErrorKind::runtime,
                             "the data failed one of the model's checks: an assertion, or that a matrix has "
                             "an inverse or a Cholesky factor");
const ops::ExpressionTable checks{{"check", nullptr, "if ((a != 0) != (s0 != 0)) REPORT_FAULT(0, 0)", nullptr,
                                   ops::Result::same, nullptr, &failed_check}};

// clang-format off
const std::array<Signature, 9> signatures{{
    {1, 0, {"abs", "acos", "acosh", "airy_ai", "angle", "asin", "asinh", "atan", "atanh", "bessel_j0", "bessel_j1",
            "bessel_y0", "bessel_y1", "bitwise_not", "ceil", "conj", "cos", "cosh", "cube", "digamma", "entr", "erf",
            "erfc", "erfcx", "erfinv", "exp", "exp2", "expm1", "floor", "frac", "gelu", "gelu_tanh", "hardsigmoid",
            "hardswish", "i0", "i0e", "i1", "i1e", "identity", "isneginf", "isposinf", "k0", "k0e", "k1", "k1e",
            "lgamma", "log", "log10", "log1p", "log2", "log_ndtr", "logical_not", "mish", "ndtri", "neg",
            "reciprocal", "relu", "round", "rsqrt", "sgn", "sigmoid", "signbit", "silu", "sin", "sinc", "sinh",
            "spherical_bessel_j0", "sqrt", "square", "tan", "tanh", "trigamma", "trunc"}},
    {2, 0, {"atan2", "bitwise_and", "bitwise_or", "bitwise_xor", "complex", "copysign", "div", "div_floor",
            "div_trunc", "eq", "fmax", "fmin", "fmod", "gcd", "ge", "gt", "heaviside", "hermite_h", "hermite_he",
            "hypot", "igamma", "igammac", "laguerre", "lcm", "ldexp", "le", "legendre", "logaddexp", "logaddexp2",
            "logical_and", "logical_or", "logical_xor", "lt", "maximum", "minimum", "mul", "ne", "nextafter", "polar",
            "pow", "remainder", "shift_left", "shift_right", "xlog1py", "xlogy", "zeta"}},
    {3, 0, {"binary_cross_entropy", "clamp", "lerp", "where"}},
    {1, 1, {"check", "hardshrink", "leaky_relu", "logit", "softshrink"}},
    {1, 2, {"polygamma", "round_decimals", "softplus"}},
    {1, 3, {"elu", "nan_to_num"}},
    {2, 1, {"add", "sub"}},
    {2, 2, {"chebyshev", "shifted_chebyshev", "threshold"}},
    {3, 1, {"addcdiv", "addcmul"}},
}};
// clang-format on

bool is_whole(const View& view, const Dims& shape) {
  return view.sizes == shape && view.span() >= view.count();
}

// For a kernel that may fault, has no input, calls a library or meets complex numbers.
void add_unfused(Builder& builder, const ops::Expression& expression, Dtype compute, const Tensor& output,
                 const Tensors& tensors, const std::vector<std::optional<Scalar>>& numbers,
                 const std::vector<Scalar>& scalars) {
  builder.routine({output}, tensors, [=, &expression](Stream& stream, const Views& out, const Views& in) {
    ops::Pointwise call(expression, compute);
    auto next = in.begin();
    for (const std::optional<Scalar>& number : numbers) number ? call.input(*number) : call.input(*next++);
    for (const Scalar& scalar : scalars) call.scalar(scalar);
    call.output(out[0]).run(stream);
  });
}

Tensors pointwise(const Call& call, const char* name, const Signature& signature) {
  const ops::Expression& expression = ops::expression(name);
  const Dtype compute = inner_dtype_named(call.name("compute"));
  expression.text_for(compute);
  call.expect_inputs(signature.inputs, signature.inputs);
  const std::vector<Scalar> scalars = call.numbers("scalars");
  require(static_cast<int>(scalars.size()) == signature.scalars, "it takes ", signature.scalars, " scalars");

  const Dims& shape = call.result().sizes;
  std::vector<graph::Operand> operands;
  std::vector<std::optional<Scalar>> numbers;
  Tensors tensors;
  std::optional<View> like;
  for (int place = 0; place < signature.inputs; ++place) {
    if (const std::optional<Scalar>& number = numbers.emplace_back(call.number_input(place))) {
      operands.emplace_back(*number);
      continue;
    }
    const Tensor& input = tensors.emplace_back(call.input(place));
    input.expanded(shape);
    if (!like && is_whole(input, shape)) like = input;
    operands.emplace_back(input.value);
  }
  const Tensor output = call.output({expression.result_for(compute), shape}, like);
  const bool meets_complex =
      is_complex(compute) || is_complex(output.dtype) ||
      std::any_of(tensors.begin(), tensors.end(), [](const Tensor& any) { return is_complex(any.dtype); });
  if (expression.fault != nullptr || expression.library != nullptr || meets_complex) {
    add_unfused(call.builder, expression, compute, output, tensors, numbers, scalars);
  } else {
    call.builder.node(Kind::pointwise, name, compute, operands, output, scalars);
  }
  return {output};
}

Tensors arange(const Call& call) {
  const TensorType& type = call.result();
  require(type.sizes.size() == 1 && type.dtype != Dtype::b8, "it cannot make ", type);
  const Tensor output = call.output(type);
  add_unfused(call.builder, ops::expression("arange"), type.dtype, output, {}, {},
              {call.number("start"), call.number("step")});
  return {output};
}

Tensors reduce(const Call& call, const ops::Reduction& reduction) {
  const Tensor& input = call.input(0);
  const ops::DimSet dims = call.dims(input);
  const Dims left = ops::reduced_shape(input.sizes, dims);
  const int64_t count = input.count() / product(left);
  const bool is_position = reduction.kind == ops::Reduction::Kind::position,
             is_test = reduction.accumulator == ops::Reduction::Accumulator::boolean,
             is_moment = reduction.kind == ops::Reduction::Kind::moments, is_mean = call.op() == "mean";
  const Dtype compute = is_position || is_test ? input.dtype : call.result().dtype;
  require(!is_integer(compute) || !(is_moment || is_mean), "it cannot give ", compute);
  const bool meets_complex = is_complex(input.dtype) || is_complex(compute);
  require(!meets_complex || (reduction.takes_complex && !is_moment), "it cannot take complex numbers");
  const Scalar parameter =
      is_moment ? Scalar(std::max(static_cast<double>(count) - call.number("correction").real(), 0.0))
                : Scalar(is_mean ? count : 0);
  const Tensor output = call.output({is_position ? Dtype::i64 : is_test ? Dtype::b8 : compute, left});
  if (is_position || count == 1 || meets_complex) {
    call.builder.routine({output}, {input},
                         [=, &reduction](Stream& stream, const Views& out, const Views& in) {
                           ops::reduce(stream, reduction, in[0], dims, {out[0]}, compute, parameter);
                         });
  } else {
    call.builder.node(Kind::reduction, reduction.name, compute, {input.value}, output,
                      {int64_t{dims}, parameter});
  }
  if (!call.flag("keep")) return {output};
  View kept = output;
  for (int d = 0; d < input.rank(); ++d) {
    if ((dims >> d & 1) != 0) kept = kept.unsqueezed(d);
  }
  return {call.builder.view(output, kept)};
}

}  // namespace

void add_element_rules(Rules& rules) {
  for (const Signature& signature : signatures) {
    for (const char* name : signature.names)
      rules[name] = [name, &signature](const Call& call) { return pointwise(call, name, signature); };
  }
  for (const char* name :
       {"all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var"})
    rules[name] = [name](const Call& call) { return reduce(call, ops::reduction(name)); };
  rules["arange"] = arange;
}

}  // namespace rekindle::model
