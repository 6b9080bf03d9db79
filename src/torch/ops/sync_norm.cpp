// Batch normalisation in separate steps, between which SyncBatchNorm exchanges statistics among processes.
#include <ATen/TensorOperators.h>

#include "ops/norm/norm.h"
#include "torch/ops/norm_operands.h"
#include "torch/ops/sync_norm.generated.h"

namespace rekindle::adapter {
namespace {

using Optional = std::optional<Tensor>;
using Pair = std::tuple<Tensor, Tensor>;

constexpr ops::DimSet channel_dim = 0b10;

int64_t channels_of(const Tensor& input) {
  TORCH_CHECK(input.dim() >= 2, "expected an input of at least 2 dimensions, but got ", input.sizes());
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), "\"batch_norm\" not implemented for '",
                              input.scalar_type(), "'");
  return input.size(1);
}

double values_per_channel(const Tensor& input) {
  return static_cast<double>(product(ops::reduced_shape(dims_of(input.sizes()), channel_dim)));
}

// The mean and the biased variance of each channel.
Pair moments_of(const Tensor& input) {
  const Tensor mean = new_tensor({channels_of(input)}, wide_options(input)),
               variance = new_tensor(mean.sizes(), mean.options());
  ops::reduce(stream_of(input), ops::reduction("var"), view_of(input), ~channel_dim,
              {view_of(variance), view_of(mean)}, dtype_of(input), values_per_channel(input));
  return {mean, variance};
}

void blend(const Optional& average, const Tensor& value, double momentum, const char* name) {
  if (!average || !average->defined()) return;
  TORCH_CHECK(average->sizes() == value.sizes(), name, " should contain ", value.numel(), " elements not ",
              average->numel());
  average->copy_(average->to(value.scalar_type()).lerp(value, momentum));
}

OPERATOR(batch_norm_stats) {
  const auto [mean, variance] = moments_of(input);
  return {mean, variance.add_(eps).rsqrt_()};
}

OPERATOR(batch_norm_update_stats) {
  const auto [mean, variance] = moments_of(input);
  const double count = values_per_channel(input);
  blend(running_mean, mean, momentum, "running_mean");
  blend(running_var, variance * (count / (count - 1)), momentum, "running_var");
  return {mean, variance};
}

// Each row of the statistics comes from one process. One that had no values has a count of zero.
OPERATOR(batch_norm_gather_stats_with_counts) {
  TORCH_CHECK(mean.dim() == 2 && mean.sizes() == invstd.sizes() && counts.numel() == mean.size(0),
              "batch_norm_gather_stats: expected a row of statistics for each count, but got the shapes ",
              mean.sizes(), ", ", invstd.sizes(), " and ", counts.sizes());
  const c10::ScalarType type = at::toOpMathType(mean.scalar_type());
  const Tensor sizes = counts.to(type).reshape({-1, 1}), total = sizes.sum(), empty = sizes.eq(0);
  const auto average = [&](const Tensor& rows) {
    return (rows * sizes).masked_fill_(empty, 0).sum(0) / total;
  };
  // The second term mends the rounding of the first, which may exceed a small spread.
  const Tensor rough = average(mean), center = rough + average(mean - rough);
  const Tensor variance = average(invstd.to(type).pow(-2) - eps + (mean - center).square());
  blend(running_mean, center, momentum, "running_mean");
  blend(running_var, variance * (total / (total - 1)), momentum, "running_var");
  return {center, (variance + eps).rsqrt_()};
}

OPERATOR(batch_norm_gather_stats) {
  return kernel_batch_norm_gather_stats_with_counts(input, mean, invstd, running_mean, running_var, momentum,
                                                    eps, mean.new_full({mean.size(0)}, count, at::kLong));
}

// An input with the statistics of the whole batch.
struct Normalized {
  Normalized(const Tensor& tensor, const Optional& weight, const Tensor& mean, const Tensor& invstd)
      : input(tensor),
        count(channels_of(input)),
        gain(vector_for(input, weight, count, "weight")),
        center(required_vector(input, mean, count, "mean").flatten()),
        scale(required_vector(input, invstd, count, "invstd").flatten()) {}

  ops::Normalization norm() const {
    return {view_of(input), channel_dim, channel_dim, optional_view_of(gain)};
  }
  ops::Statistics statistics() const { return {view_of(center), view_of(scale), std::nullopt}; }
  // A vector that is broadcast along the input's channels.
  View along_channels(const Tensor& vector) const {
    View view = view_of(vector);
    while (view.rank() < input.dim() - 1) view = view.unsqueezed(1);
    return view;
  }

  const Tensor& input;
  int64_t count;
  Tensor gain, center, scale;
};

OPERATOR(batch_norm_elemt) {
  const Normalized batch(input, weight, mean, invstd);
  const Tensor shift = vector_for(input, bias, batch.count, "bias");
  Tensor output = shaped_like(input);
  batch.norm().apply(stream_of(input), view_of(output), optional_view_of(shift), batch.statistics());
  return output;
}

OPERATOR(batch_norm_backward_reduce) {
  check_gradient(grad_out, input);
  const Normalized batch(input, weight, mean, invstd);
  const Tensor plain = new_tensor({batch.count}, wide_options(input)),
               products = new_tensor({batch.count}, wide_options(input));
  batch.norm().sum_gradient(stream_of(input), view_of(plain), view_of(products), channel_dim,
                            view_of(grad_out), batch.statistics());
  const c10::ScalarType type = (batch.gain.defined() ? batch.gain : plain).scalar_type();
  return {input_g ? plain : Tensor(), input_g ? products / batch.scale : Tensor(),
          weight_g ? products.to(type) : Tensor(), bias_g ? plain.to(type, false, true) : Tensor()};
}

OPERATOR(batch_norm_backward_elemt) {
  check_gradient(grad_out, input);
  const Normalized batch(input, weight, mean, invstd);
  const c10::ScalarType type = at::toOpMathType(input.scalar_type());
  const Tensor total = count.sum(type), scale = batch.scale.to(type);
  const Tensor drift = required_vector(input, sum_dy, batch.count, "sum_dy").flatten().to(type) / total;
  const Tensor tilt =
      required_vector(input, sum_dy_xmu, batch.count, "sum_dy_xmu").flatten() * scale.square() / total;
  const Tensor factor = batch.gain.defined() ? scale * batch.gain.flatten() : scale;
  const Tensor corrected =
      new_tensor(input.sizes(), wide_options(input).memory_format(input.suggest_memory_format()));
  static constexpr ops::Expression correct{"sync_norm_backward", "y = a - c - (b - d) * e"};
  ops::Pointwise call(correct, dtype_of(type));
  call.output(view_of(corrected)).input(view_of(grad_out)).input(view_of(input));
  for (const Tensor& vector : {drift, batch.center, tilt}) call.input(batch.along_channels(vector));
  call.run(stream_of(input));
  Tensor input_gradient = corrected.dtype() == input.dtype() ? corrected : shaped_like(input);
  ops::Pointwise scaling(REKINDLE_EXPRESSION("mul"), dtype_of(type));
  scaling.output(view_of(input_gradient)).input(view_of(corrected)).input(batch.along_channels(factor));
  scaling.run(stream_of(input));
  return input_gradient;
}

}  // namespace
}  // namespace rekindle::adapter
