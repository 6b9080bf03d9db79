// Evenly spaced values.
#include "torch/ops/range.generated.h"
#include "torch/ops/range_length.h"

namespace rekindle::adapter {
namespace {

OPERATOR(arange_start_out) {
  const int64_t length = range_length(start, end, step, out.scalar_type());
  if (out.numel() != length) at::native::resize_output(out, {length});
  const Tensor result = out.is_contiguous() ? out : new_tensor(out.sizes(), out.options());
  // Like the CPU, compute in double where the device can: a float cannot count past 2^24.
  Stream& stream = stream_of(out);
  const c10::ScalarType real = stream.device().capabilities().fp64 ? at::kDouble : at::kFloat;
  const Dtype wide = dtype_of(out.is_complex()          ? c10::toComplexType(real)
                              : out.is_floating_point() ? real
                                                        : at::kLong);
  ops::Pointwise(REKINDLE_EXPRESSION("arange"), wide)
      .output(view_of(result))
      .scalar(range_term(out.scalar_type(), start))
      .scalar(range_term(out.scalar_type(), step))
      .run(stream);
  return out.copy_(result);
}

}  // namespace
}  // namespace rekindle::adapter
