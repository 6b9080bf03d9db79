// Sums, products and softmax along sparse dimensions.
#include <ATen/OpMathType.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/_unique.h>

#include "torch/ops/sparse/entries.h"

namespace rekindle::adapter {
namespace {

// The entries that differ only along one dimension.
class Pools {
 public:
  Pools(const Entries& entries, int64_t dim) : dense_dim_(dim - entries.sparse_dim() + 1) {
    if (dense_dim_ > 0) return;
    Entries flattened(entries.indices.clone(), {}, entries.sizes, false);
    flattened.indices[dim].zero_();
    flattened.sizes[dim] = 1;
    const auto [keys, numbers] = at::_unique(flattened.keys(), true, true);
    count_ = keys.numel(), numbers_ = numbers;
  }

  // Each value becomes the "sum" or the "amax" of its pool.
  Tensor spread(const Tensor& values, const char* reduction) const {
    const bool sums = std::string_view(reduction) == "sum";
    if (values.numel() == 0) return values;
    if (dense_dim_ > 0) return sums ? values.sum(dense_dim_, true) : values.amax(dense_dim_, true);
    c10::DimVector sizes(values.sizes()), column(values.dim(), 1);
    sizes[0] = count_, column[0] = values.size(0);
    const Tensor totals = values.new_zeros(sizes);
    sums ? totals.index_add_(0, numbers_, values)
         : totals.scatter_reduce_(0, numbers_.view(column).expand_as(values), values, reduction, false);
    return totals.index_select(0, numbers_);
  }

 private:
  const int64_t dense_dim_;
  int64_t count_ = 0;
  Tensor numbers_;
};

Tensor without_repeats(const Tensor& sparse) { return sparse.is_sparse() ? sparse.coalesce() : sparse; }

template <bool Log>
Tensor sparse_softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point(), "\"softmax\" not implemented for '",
                              self.scalar_type(), "'");
  const Tensor input = without_repeats(self);
  const Entries entries(input);
  const Pools pools(entries, c10::maybe_wrap_dim(dim, self.dim(), false));
  const Tensor values = entries.values.to(at::toOpMathType(self.scalar_type()));
  const Tensor shifted = values.sub(pools.spread(values, "amax")), weights = shifted.exp();
  const Tensor totals = pools.spread(weights, "sum");
  const Tensor results = Log ? shifted.sub_(totals.log()) : weights.div(totals);
  return with_values(input, half_to_float ? results : results.to(self.scalar_type()));
}

template <bool Log>
Tensor sparse_softmax_backward(const Tensor& gradient, const Tensor& output, int64_t dim,
                               const Tensor& self) {
  const Tensor pattern = without_repeats(output);
  const Entries entries(pattern);
  const Pools pools(entries, c10::maybe_wrap_dim(dim, output.dim(), false));
  const c10::ScalarType wide = at::toOpMathType(output.scalar_type());
  const Tensor results = entries.values.to(wide), slopes = values_at(gradient, entries).to(wide);
  const Tensor values = Log ? slopes.sub(results.exp().mul_(pools.spread(slopes, "sum")))
                            : slopes.sub(pools.spread(slopes.mul(results), "sum")).mul_(results);
  return with_values(pattern, values.to(self.scalar_type()));
}

// The gradient is dense if no sparse dimension is left.
Tensor sparse_sum_backward(const Tensor& gradient, const Tensor& self, c10::IntArrayRef dims) {
  require_one_device("_sparse_sum_backward", {gradient, self});
  const Tensor input = self.coalesce();
  const Entries entries(input);
  const auto is_summed = at::dim_list_to_bitset(dims, self.dim());
  Entries kept(new_tensor(entries.indices.sizes(), entries.indices.options()), {}, gradient.sizes(), false);
  int64_t left = 0;
  for (int64_t d = 0; d < entries.sparse_dim(); ++d) {
    if (!is_summed[d]) kept.indices[left++].copy_(entries.indices[d]);
  }
  kept.indices = kept.indices.narrow(0, 0, left);
  Tensor values = values_at(gradient, kept);
  for (int64_t d = entries.sparse_dim(); d < self.dim(); ++d) {
    if (is_summed[d]) values = values.unsqueeze(d - entries.sparse_dim() + 1);
  }
  return with_values(input, values.expand_as(entries.values).contiguous());
}

template <bool Multiplies>
Tensor reduce_compressed(const Tensor& self, c10::IntArrayRef dims, bool keepdim,
                         std::optional<c10::ScalarType> dtype) {
  TORCH_CHECK(keepdim, "reduction operations on CSR tensors with keepdim=False is unsupported");
  TORCH_CHECK(self.dim() == 2, "reduction operations on CSR tensors take one matrix, but got the shape ",
              self.sizes());
  const bool widens = !Multiplies && c10::isIntegralType(self.scalar_type(), true);
  Entries entries(self);
  entries.values = entries.values.to(dtype.value_or(widens ? at::kLong : self.scalar_type()));
  const auto is_reduced = at::dim_list_to_bitset(dims, 2);
  for (const int64_t d : {0, 1}) {
    if (!dims.empty() && !is_reduced[d]) continue;
    entries.indices[d].zero_();
    entries.sizes[d] = 1;
  }
  const Entries result = entries.coalesced();
  if (Multiplies && result.count() > 0)
    result.values.scatter_reduce_(0, find_entries(result, entries).first, entries.values, "prod", false);
  return result.tensor_like(self);
}

}  // namespace

void serve_reductions(torch::Library& library, SparseKey key) {
  library.impl("_sparse_softmax", sparse_softmax<false>);
  library.impl("_sparse_log_softmax", sparse_softmax<true>);
  library.impl("_sparse_softmax_backward_data", sparse_softmax_backward<false>);
  library.impl("_sparse_log_softmax_backward_data", sparse_softmax_backward<true>);
  if (key == SparseKey::coordinates) {
    library.impl("_sparse_sum_backward", sparse_sum_backward);
  } else {
    library.impl("_sparse_csr_sum.dim_dtype", reduce_compressed<false>);
    library.impl("_sparse_csr_prod.dim_dtype", reduce_compressed<true>);
  }
}

}  // namespace rekindle::adapter
