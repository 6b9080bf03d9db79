// What the backend for bitsandbytes needs besides packed weights. Python binds these to that library's
// schemas, which change between its releases.
#include <torch/library.h>

#include "ops/optimizer/moments.h"
#include "torch/device/versions.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

std::tuple<Tensor, Tensor> encode_blocks(const Tensor& values, const Tensor& levels,
                                         const std::optional<Tensor>& order, int64_t block_size, bool pairs) {
  TORCH_CHECK(values.is_floating_point() && block_size > 0, "cannot quantize ", values.scalar_type(),
              " in blocks of ", block_size);
  const Tensor dense = values.contiguous(), sorted = levels.contiguous();
  const Tensor codes =
      new_tensor({ceil_div(dense.numel(), pairs ? 2 : 1)}, values.options().dtype(at::kByte));
  const Tensor scales = new_tensor({ceil_div(dense.numel(), block_size)}, values.options().dtype(at::kFloat));
  ops::BlockCodes{view_of(codes), view_of(scales), view_of(sorted), block_size}.encode(
      stream_of(values), view_of(dense), optional_view_of(order), pairs);
  return {codes, scales};
}

Tensor decode_blocks(const Tensor& codes, const Tensor& scales, const Tensor& levels, int64_t block_size,
                     c10::ScalarType dtype) {
  TORCH_CHECK(c10::isFloatingType(dtype), "cannot dequantize to ", dtype);
  const std::array dense{codes.contiguous(), scales.contiguous(), levels.contiguous()};
  Tensor values = new_tensor(codes.sizes(), codes.options().dtype(dtype));
  ops::BlockCodes{view_of(dense[0]), view_of(dense[1]), view_of(dense[2]), block_size}.decode(
      stream_of(codes), view_of(values));
  return values;
}

FixedVector<View, 3> moment_views(at::TensorList tensors) {
  TORCH_CHECK(tensors.size() <= 3, "an optimizer has at most three states");
  FixedVector<View, 3> views;
  for (const Tensor& tensor : tensors) views.push_back(view_of(tensor));
  return views;
}

void update_moments(TextArgument name, const Tensor& parameter, const Tensor& gradient,
                    at::TensorList moments, at::TensorList levels, at::TensorList scales, double rate,
                    double beta1, double beta2, double beta3, double alpha, double epsilon,
                    double weight_decay, double gradient_scale, int64_t step,
                    const std::optional<Tensor>& direction) {
  constexpr std::array names{"momentum", "rmsprop", "adagrad", "lion", "adam", "ademamix"};
  const auto rule = std::find(names.begin(), names.end(), name) - names.begin();
  TORCH_CHECK_VALUE(rule < static_cast<int64_t>(names.size()), "no optimizer is named ", name);
  const std::optional<View> change = optional_view_of(direction);
  TORCH_CHECK(!change || (change->dtype == Dtype::f32 && change->is_contiguous() &&
                          change->count() == parameter.numel()),
              "the direction must be contiguous float32, and as large as the parameter");
  const Tensor dense = gradient.contiguous();
  ops::MomentUpdate{static_cast<ops::MomentUpdate::Rule>(rule),
                    view_of(parameter),
                    view_of(dense),
                    moment_views(moments),
                    moment_views(levels),
                    moment_views(scales),
                    rate,
                    beta1,
                    beta2,
                    beta3,
                    alpha,
                    epsilon,
                    weight_decay,
                    gradient_scale,
                    step,
                    change}
      .run(stream_of(parameter));
}

TORCH_LIBRARY_FRAGMENT(rekindle, m) {
  constexpr auto on_the_device = c10::DispatchKey::PrivateUse1;
  m.def(
      "encode_blocks(Tensor values, Tensor levels, Tensor? order, int block_size, bool pairs) -> (Tensor, "
      "Tensor)",
      torch::dispatch(on_the_device, TORCH_FN(encode_blocks)));
  m.def(
      "decode_blocks(Tensor codes, Tensor scales, Tensor levels, int block_size, ScalarType dtype) -> Tensor",
      torch::dispatch(on_the_device, TORCH_FN(decode_blocks)));
  m.def(
      "update_moments(str rule, Tensor(a!) parameter, Tensor gradient, Tensor(b!)[] moments, "
      "Tensor[] levels, Tensor(c!)[] scales, float rate, float beta1, float beta2, float beta3, float alpha, "
      "float epsilon, float weight_decay, float gradient_scale, int step, Tensor(d!)? direction) -> ()",
      torch::dispatch(on_the_device, TORCH_FN(update_moments)));
}

}  // namespace
}  // namespace rekindle::adapter
