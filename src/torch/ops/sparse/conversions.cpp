// Sparse tensors made dense, coalesced, masked and indexed.
#include <ATen/ops/where.h>

#include "torch/dispatch/declare.h"
#include "torch/ops/sparse/entries.h"

// Torch exports this stub, but does not ship its header.
namespace at::native {
using flatten_indices_fn = Tensor (*)(const Tensor& indices, IntArrayRef size);
DECLARE_DISPATCH(flatten_indices_fn, flatten_indices_stub);
}  // namespace at::native

namespace rekindle::adapter {
namespace {

STUB(flatten_indices_stub, [](const Tensor& indices, c10::IntArrayRef sizes) {
  return keys_of(indices, sizes.slice(0, indices.size(0))).to(at::kLong);
});

Tensor entries_to_dense(const Tensor& self, std::optional<c10::ScalarType> dtype,
                        std::optional<bool> /*masked_grad*/) {
  TORCH_CHECK(!dtype, "dtype argument is not supported by sparse_to_dense");
  const Entries entries(self);
  Tensor dense = entries.values.new_zeros(self.sizes());
  add_entries(dense, entries, 1);
  return dense;
}

Tensor coalesce_entries(const Tensor& self) { return Entries(self).coalesced().tensor(); }

void check_mask(const char* name, const Tensor& self, const Tensor& mask) {
  TORCH_CHECK(!is_dense(mask), name, "(): the mask must be sparse");
  TORCH_CHECK(self.sizes() == mask.sizes(), name, "(): operands have incompatible sizes; self has size ",
              self.sizes(), " but mask has size ", mask.sizes());
  require_one_device(name, {self, mask});
}

Tensor entries_under_mask(const Tensor& self, const Tensor& mask) {
  check_mask("sparse_mask", self, mask);
  return with_values(mask, values_at(self, Entries(mask)));
}

// The gradient of that: the tensor's own entries, each as often as the mask has its place, or at most once.
Tensor entries_within_mask(const Tensor& self, const Tensor& mask, bool accumulate_matches) {
  check_mask("_sparse_mask_projection", self, mask);
  const Entries own(self), given(mask);
  const Entries ones(given.indices, given.indices.new_ones({given.count()}), given.sparse_sizes(),
                     given.is_coalesced);
  Tensor matches = values_at(ones.tensor(), {own.indices, {}, own.sparse_sizes(), own.is_coalesced});
  while (matches.dim() < own.values.dim()) matches = matches.unsqueeze(-1);
  const Tensor kept = own.values.masked_fill(matches.eq(0), 0);
  return with_values(self, accumulate_matches ? kept.mul_(matches.to(kept.scalar_type())) : kept);
}

Tensor select_entries(const Tensor& self, int64_t dim, const Tensor& index) {
  TORCH_CHECK_INDEX(self.dim() > 0, "index_select() cannot be applied to a 0-dim tensor.");
  TORCH_CHECK_INDEX(is_dense(index) && index.dim() == 1 && index.scalar_type() == at::kLong,
                    "index_select() argument index must be 1-D strided (non-sparse) long-tensor.");
  require_one_device("index_select", {self, index});
  dim = c10::maybe_wrap_dim(dim, self.dim());
  const Entries own(self);
  const int64_t size = self.size(dim);
  c10::DimVector sizes(self.sizes());
  sizes[dim] = index.numel();
  if (dim >= own.sparse_dim())
    return Entries(own.indices.clone(), own.values.index_select(dim - own.sparse_dim() + 1, index), sizes,
                   own.is_coalesced)
        .tensor();
  const auto [sorted, order] =
      keys_of(at::where(index.lt(0).logical_and_(index.ge(-size)), index.add(size), index).unsqueeze(0), size)
          .sort(true, 0, false);
  const auto [entries, matches] = matching_pairs(keys_of(own.indices.narrow(0, dim, 1), size), sorted);
  const Tensor indices = own.indices.index_select(1, entries);
  indices[dim].copy_(order.index_select(0, matches));
  return Entries(indices, own.values.index_select(0, entries), sizes, false).tensor();
}

}  // namespace

void serve_conversions(torch::Library& library, SparseKey key) {
  library.impl("_to_dense", entries_to_dense);
  library.impl("sparse_mask", entries_under_mask);
  if (key == SparseKey::compressed) return;
  library.impl("_coalesce", coalesce_entries);
  library.impl("_sparse_mask_projection", entries_within_mask);
  library.impl("index_select", select_entries);
}

}  // namespace rekindle::adapter
