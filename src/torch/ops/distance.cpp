#include "ops/distance/distance.h"

#include <ATen/ExpandUtils.h>

#include "torch/ops/distance.generated.h"

namespace rekindle::adapter {
namespace {

// Two stacks of matrices, broadcast to one batch.
struct Stacks {
  Stacks(const Tensor& first, const Tensor& second) {
    TORCH_CHECK(first.dim() >= 2 && second.dim() >= 2, "cdist only supports at least 2D tensors, but got ",
                first.sizes(), " and ", second.sizes());
    batch = dims_of(at::infer_size_dimvector(first.sizes().slice(0, first.dim() - 2),
                                             second.sizes().slice(0, second.dim() - 2)));
    const auto stacked = [&](const Tensor& matrices) {
      const int64_t rows = matrices.size(-2), columns = matrices.size(-1);
      return matrices.expand(sizes_of(shape(rows, columns))).reshape({product(batch), rows, columns});
    };
    left = stacked(first);
    right = stacked(second);
  }
  Dims shape(int64_t rows, int64_t columns) const {
    Dims sizes = batch;
    sizes.push_back(rows);
    sizes.push_back(columns);
    return sizes;
  }
  Dims pairs() const { return shape(left.size(1), right.size(1)); }
  ops::Distances distances(double power) const { return {view_of(left), view_of(right), power, false}; }

  Dims batch;
  Tensor left, right;
};

ops::Distances within(const Tensor& rows, double power) {
  TORCH_CHECK(rows.dim() == 2, "pdist only supports 2D tensors, got: ", rows.dim(), "D");
  return {view_of(rows).unsqueezed(0), view_of(rows).unsqueezed(0), power, true};
}

Dims pairs_within(const Tensor& rows) { return {rows.size(0) * (rows.size(0) - 1) / 2}; }

Tensor forward(const ops::Distances& distances, const Dims& pairs, const Tensor& like) {
  Tensor result = new_tensor(sizes_of(pairs), like.options());
  distances.forward(stream_of(like), view_of(result));
  return result;
}

Tensor backward(const ops::Distances& distances, const Dims& pairs, const Dims& shape, const Tensor& gradient,
                const Tensor& result) {
  TORCH_CHECK(gradient.numel() == product(pairs) && result.numel() == product(pairs),
              "expected distances and a gradient of shape ", pairs);
  Tensor left_gradient = new_tensor(sizes_of(shape), result.options());
  distances.backward(stream_of(result), view_of(left_gradient), view_of(gradient.contiguous()),
                     view_of(result.contiguous()));
  return left_gradient;
}

OPERATOR(_cdist_forward) {
  const Stacks stacks(x1, x2);
  return forward(stacks.distances(p), stacks.pairs(), x1);
}

OPERATOR(_pdist_forward) { return forward(within(self, p), pairs_within(self), self); }

// These two name their parameters here, because releases of torch name the gradient differently.
OPERATOR(_cdist_backward);
Tensor kernel__cdist_backward(const Tensor& gradient, const Tensor& x1, const Tensor& x2, double p,
                              const Tensor& cdist) {
  const Stacks stacks(x1, x2);
  return backward(stacks.distances(p), stacks.pairs(), stacks.shape(x1.size(-2), x1.size(-1)), gradient,
                  cdist);
}

OPERATOR(_pdist_backward);
Tensor kernel__pdist_backward(const Tensor& gradient, const Tensor& self, double p, const Tensor& pdist) {
  return backward(within(self, p), pairs_within(self), dims_of(self.sizes()), gradient, pdist);
}

}  // namespace
}  // namespace rekindle::adapter
