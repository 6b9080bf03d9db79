#include <ATen/Context.h>

#include "ops/pooling/pooling.h"

#include "torch/ops/batches.h"
#include "torch/ops/pooling.generated.h"

namespace rekindle::adapter {
namespace {

using c10::IntArrayRef;

ops::Pooling sliding(int rank, IntArrayRef window, IntArrayRef stride, IntArrayRef padding,
                     IntArrayRef dilation) {
  return {rank,
          false,
          per_dimension(window, rank),
          per_dimension(stride.empty() ? window : stride, rank),
          per_dimension(padding, rank),
          per_dimension(dilation, rank)};
}

ops::Pooling averaging(int rank, IntArrayRef window, IntArrayRef stride, IntArrayRef padding,
                       bool count_padding, std::optional<int64_t> divisor) {
  ops::Pooling pooling = sliding(rank, window, stride, padding, 1);
  pooling.count_padding = count_padding;
  pooling.divisor = divisor.value_or(0);
  return pooling;
}

ops::Pooling adaptive(int rank) { return {rank, true}; }

void require_floating(const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), "this pooling is not implemented for '",
                              tensor.scalar_type(), "'");
}

void forward(const ops::Pooling& pooling, const Tensor& output, const Tensor& input,
             const Tensor& indices = {}) {
  if (pooling.adaptive) require_floating(input);
  pooling.forward(stream_of(input), view_of(output), view_of(input), optional_view_of(indices));
}

void backward(const ops::Pooling& pooling, const Tensor& input_gradient, const Tensor& gradient,
              const Tensor& indices = {}) {
  require_floating(gradient);
  const int64_t leading = input_gradient.dim() - pooling.rank;
  TORCH_CHECK(gradient.dim() == input_gradient.dim() &&
                  gradient.sizes().slice(0, leading) == input_gradient.sizes().slice(0, leading) &&
                  (!indices.defined() || indices.sizes() == gradient.sizes()),
              "pooling: a gradient of shape ", gradient.sizes(), " does not suit its input or its indices");
  pooling.backward(stream_of(gradient), view_of(input_gradient), view_of(gradient),
                   optional_view_of(indices));
}

Tensor shaped_like(const Tensor& input, IntArrayRef sizes,
                   std::optional<c10::ScalarType> type = std::nullopt) {
  return new_tensor(
      sizes,
      input.options().dtype(type.value_or(input.scalar_type())).memory_format(input.suggest_memory_format()));
}

void require_images(const Tensor& input, int rank) {
  TORCH_CHECK(input.dim() == rank + 1 || input.dim() == rank + 2, "pooling: expected a ", rank + 1, "D or ",
              rank + 2, "D tensor, but got ", input.sizes());
  for (int d = 1; d <= rank; ++d)
    TORCH_CHECK(input.size(-d) > 0,
                "pooling: expected input to have non-zero size for non-batch dimensions, but got ",
                input.sizes());
}

STRUCTURED(max_pool2d_with_indices) {
  forward(sliding(2, kernel_size, stride, padding, dilation), out, self, indices);
}

STRUCTURED(max_pool2d_with_indices_backward) {
  backward(sliding(2, kernel_size, stride, padding, dilation), grad_input, grad_output, indices);
}

OPERATOR(max_pool3d_with_indices) {
  require_batch_of(4, self);
  const ops::Pooling pooling = sliding(3, kernel_size, stride, padding, dilation);
  const Dims shape = pooling.output_shape(dims_of(self.sizes()), ceil_mode);
  Tensor output = shaped_like(self, sizes_of(shape)), indices = shaped_like(self, sizes_of(shape), at::kLong);
  forward(pooling, output, self, indices);
  return {output, indices};
}

OPERATOR(max_pool3d_with_indices_backward) {
  require_images(self, 3);
  Tensor input_gradient = shaped_like(self, self.sizes());
  ops::Pooling pooling = sliding(3, kernel_size, stride, padding, dilation);
  pooling.deterministic = at::globalContext().deterministicAlgorithms();
  backward(pooling, input_gradient, grad_output, indices);
  return input_gradient;
}

STRUCTURED(avg_pool2d) {
  forward(averaging(2, {kH, kW}, {dH, dW}, {padH, padW}, count_include_pad, divisor_override), out, self);
}
STRUCTURED(avg_pool3d) {
  forward(averaging(3, kernel_size, stride, padding, count_include_pad, divisor_override), out, self);
}

STRUCTURED(avg_pool2d_backward) {
  backward(averaging(2, kernel_size, stride, padding, count_include_pad, divisor_override), grad_input,
           grad_output);
}

STRUCTURED(avg_pool3d_backward) {
  backward(averaging(3, kernel_size, stride, padding, count_include_pad, divisor_override), grad_input,
           grad_output);
}

STRUCTURED(adaptive_max_pool2d) { forward(adaptive(2), out, self, indices); }
STRUCTURED(adaptive_max_pool3d) { forward(adaptive(3), out, self, indices); }
STRUCTURED(adaptive_max_pool2d_backward) { backward(adaptive(2), grad_input, grad_output, indices); }
STRUCTURED(adaptive_max_pool3d_backward) { backward(adaptive(3), grad_input, grad_output, indices); }

Tensor adaptive_average(int rank, const Tensor& input, IntArrayRef output_size) {
  require_images(input, rank);
  TORCH_CHECK(static_cast<int>(output_size.size()) == rank, "adaptive_avg_pool: output_size must have ", rank,
              " values");
  Dims shape = dims_of(input.sizes().slice(0, input.dim() - rank));
  shape.append(output_size.begin(), output_size.end());
  // Tracing takes the result for volumes to be contiguous.
  Tensor output =
      rank == 3 ? new_tensor(sizes_of(shape), input.options()) : shaped_like(input, sizes_of(shape));
  forward(adaptive(rank), output, input);
  return output;
}

Tensor adaptive_average_backward(int rank, const Tensor& gradient, const Tensor& input) {
  require_images(gradient, rank);
  Tensor input_gradient = shaped_like(input, input.sizes());
  backward(adaptive(rank), input_gradient, gradient);
  return input_gradient;
}

OPERATOR(_adaptive_avg_pool2d) { return adaptive_average(2, self, output_size); }
OPERATOR(_adaptive_avg_pool3d) { return adaptive_average(3, self, output_size); }
OPERATOR(adaptive_avg_pool2d_out) { return deliver(adaptive_average(2, self, output_size), out); }
OPERATOR(adaptive_avg_pool3d_out) { return deliver(adaptive_average(3, self, output_size), out); }
OPERATOR(_adaptive_avg_pool2d_backward) { return adaptive_average_backward(2, grad_output, self); }
OPERATOR(_adaptive_avg_pool3d_backward) { return adaptive_average_backward(3, grad_output, self); }

}  // namespace
}  // namespace rekindle::adapter
