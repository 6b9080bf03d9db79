#include <ATen/native/FractionalMaxPooling.h>

#include "ops/pooling/fractional.h"
#include "torch/ops/fractional_pooling.generated.h"

namespace rekindle::adapter {
namespace {

View volumes(const Tensor& tensor, int rank) {
  TORCH_CHECK(tensor.dim() == rank + 1 || tensor.dim() == rank + 2, "fractional_max_pool: expected a ",
              rank + 1, "D or ", rank + 2, "D tensor, but got ", tensor.sizes());
  const View view = tensor.dim() == rank + 1 ? view_of(tensor).unsqueezed(0) : view_of(tensor);
  return rank == 2 ? view.unsqueezed(2) : view;
}

Dims window_of(c10::IntArrayRef kernel_size, int rank) {
  Dims window = per_dimension(kernel_size, rank);
  if (rank == 2) window.insert(0, 1);
  return window;
}

template <int Rank>
void forward(const Tensor& output, const Tensor& indices, const Tensor& input, c10::IntArrayRef kernel_size,
             const Tensor& random_samples) {
  at::native::fractional_max_pool_check_shape<Rank>(input, random_samples);
  // In two dimensions the width's sample comes first. A depth of one needs none, so it borrows the width's.
  const Tensor width = random_samples.narrow(2, 0, 1),
               samples = Rank == 2 ? width.repeat({1, 1, 3}) : random_samples;
  if (Rank == 2) samples.select(2, 1).copy_(random_samples.select(2, 1));
  const Tensor positions = indices.contiguous();
  ops::fractional_max_pool(stream_of(input), volumes(output, Rank), volumes(positions, Rank),
                           volumes(input, Rank), window_of(kernel_size, Rank), view_of(samples));
  if (!positions.is_same(indices)) indices.copy_(positions);
}

const Tensor& backward(int rank, const Tensor& input_gradient, const Tensor& gradient, const Tensor& indices,
                       c10::IntArrayRef kernel_size) {
  const Tensor positions = indices.contiguous();
  ops::fractional_max_pool_backward(stream_of(gradient), volumes(input_gradient, rank),
                                    volumes(gradient, rank), volumes(positions, rank),
                                    window_of(kernel_size, rank));
  return input_gradient;
}

STRUCTURED(fractional_max_pool2d) { forward<2>(output, indices, self, kernel_size, random_samples); }
STRUCTURED(fractional_max_pool3d) {
  forward<3>(output, indices, self, {poolSizeT, poolSizeH, poolSizeW}, random_samples);
}
STRUCTURED(fractional_max_pool2d_backward) { backward(2, grad_input, grad_output, indices, kernel_size); }
OPERATOR(fractional_max_pool3d_backward) {
  return backward(3, new_tensor(self.sizes(), self.options()), grad_output, indices, kernel_size);
}

}  // namespace
}  // namespace rekindle::adapter
