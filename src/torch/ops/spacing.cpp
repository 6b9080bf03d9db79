// Evenly spaced values that include their end.
#include <ATen/ops/pow.h>

#include "torch/ops/range_length.h"
#include "torch/ops/spacing.generated.h"

namespace rekindle::adapter {
namespace {

// The most precise dtype of the output's kind that its device has.
c10::ScalarType precise_type(const Tensor& out) {
  const c10::ScalarType real = stream_of(out).device().capabilities().fp64 ? at::kDouble : at::kFloat;
  return out.is_complex() ? c10::toComplexType(real) : real;
}

std::complex<double> as_held_by(const Tensor& out, const at::Scalar& number) {
  return std::complex<double>(held_by(out.scalar_type(), number).toComplexDouble());
}

// The output keeps its shape if it has the right number of elements.
Tensor& deliver_values(const Tensor& values, Tensor& out) {
  if (out.numel() != values.numel()) at::native::resize_output(out, values.sizes());
  return out.copy_(values.view(out.sizes()));
}

Tensor spaced(const at::Scalar& start, const at::Scalar& end, int64_t count, const Tensor& out) {
  TORCH_CHECK(count >= 0, "number of steps must be non-negative");
  Tensor values = new_tensor({count}, out.options().dtype(precise_type(out)));
  if (count <= 1) return values.fill_(start);
  TORCH_CHECK_NOT_IMPLEMENTED(out.scalar_type() != at::kBool,
                              "evenly spaced values are not implemented for 'Bool'");
  const std::complex<double> first = as_held_by(out, start), last = as_held_by(out, end);
  ops::Pointwise call(REKINDLE_EXPRESSION("linspace"), dtype_of(values));
  call.output(view_of(values))
      .scalar(first)
      .scalar(last)
      .scalar((last - first) / static_cast<double>(count - 1));
  call.scalar(count).run(stream_of(out));
  return values;
}

OPERATOR(linspace_out) { return deliver_values(spaced(start, end, steps, out), out); }

OPERATOR(logspace_out) {
  const Tensor powers = at::pow(base, spaced(start, end, steps, out));
  if (!c10::isIntegralType(out.scalar_type(), true)) return deliver_values(powers, out);
  // A GPU's power may fall a few roundings short of a whole number, which truncation would make a whole one.
  const Tensor whole = powers.round();
  const double rounding = powers.scalar_type() == at::kDouble ? 0x1p-52 : 0x1p-23;
  return deliver_values(whole.where(powers.isclose(whole, 4 * rounding, 0), powers), out);
}

OPERATOR(range_out) {
  range_length(start, end, step, at::kDouble);  // for its checks
  const auto count = static_cast<int64_t>((end.toDouble() - start.toDouble()) / step.toDouble() + 1);
  const Tensor values =
      new_tensor({count}, out.options().dtype(out.is_floating_point() ? precise_type(out) : at::kLong));
  ops::Pointwise call(REKINDLE_EXPRESSION("arange"), dtype_of(values));
  call.output(view_of(values))
      .scalar(range_term(out.scalar_type(), start))
      .scalar(range_term(out.scalar_type(), step))
      .run(stream_of(out));
  return deliver_values(values, out);
}

}  // namespace
}  // namespace rekindle::adapter
