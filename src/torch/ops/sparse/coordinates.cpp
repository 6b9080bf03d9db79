// What the COO layout needs beyond torch's own kernels, in dense operators.
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/zeros.h>

#include "torch/dispatch/declare.h"
#include "torch/ops/sparse/refusal.h"

// Torch exports this stub, but does not ship its header.
namespace at::native {
using flatten_indices_fn = Tensor (*)(const Tensor& indices, IntArrayRef size);
DECLARE_DISPATCH(flatten_indices_fn, flatten_indices_stub);
}  // namespace at::native

namespace rekindle::adapter {
namespace {

// The row-major place of each column of coordinates.
Tensor flat_coordinates(const Tensor& indices, c10::IntArrayRef sizes) {
  Tensor flat = at::zeros({indices.size(1)}, indices.options().dtype(at::kLong));
  for (int64_t d = 0; d < indices.size(0); ++d) flat.mul_(sizes[d]).add_(indices[d]);
  return flat;
}

STUB(flatten_indices_stub, &flat_coordinates);

// With no sparse dimension, every entry names the whole tensor, as the only row of one more dimension.
c10::List<std::optional<Tensor>> entries_in_one_row(const Tensor& sparse) {
  const Tensor indices = sparse._indices();
  c10::List<std::optional<Tensor>> list({indices.new_zeros({sparse._nnz()})});
  for (const Tensor& coordinates : indices.unbind()) list.push_back(coordinates);
  return list;
}

Tensor with_entries(const Tensor& like, const Tensor& indices, const Tensor& values, bool is_coalesced) {
  return at::_sparse_coo_tensor_unsafe(indices, values, like.sizes(), values.options().layout(at::kSparse))
      ._coalesced_(is_coalesced);
}

Tensor coordinates_to_dense(const Tensor& self, std::optional<c10::ScalarType> dtype,
                            std::optional<bool> /*masked_grad*/) {
  TORCH_CHECK(!dtype, "dtype argument is not supported by sparse_to_dense");
  Tensor dense = at::zeros(self.sizes(), self._values().options());
  if (self._nnz() > 0) dense.unsqueeze(0).index_put_(entries_in_one_row(self), self._values(), true);
  return dense;
}

Tensor coalesce_entries(const Tensor& self) {
  const Tensor indices = self._indices(), values = self._values();
  if (self._nnz() < 2) return with_entries(self, indices.clone(), values.clone(), true);
  const auto [places, entry] = at::_unique(flat_coordinates(indices, self.sizes()), true, true);
  c10::DimVector sizes(values.sizes());
  sizes[0] = places.numel();
  // Entries that meet have equal coordinates, so any of them may be the one that is copied.
  return with_entries(self, indices.new_empty({indices.size(0), sizes[0]}).index_copy_(1, entry, indices),
                      values.new_zeros(sizes).index_add_(0, entry, values), true);
}

// The gradient of to_dense needs it.
Tensor entries_under_mask(const Tensor& self, const Tensor& mask) {
  if (self.layout() != at::kStrided || !mask.is_sparse())
    refuse_to_compute(c10::str("aten::sparse_mask of a ", self.layout(), " tensor"));
  TORCH_CHECK(self.sizes() == mask.sizes(), "sparse_mask(): operands have incompatible sizes; self has size ",
              self.sizes(), " but mask has size ", mask.sizes());
  TORCH_CHECK(self.device() == mask.device(),
              "Expected all tensors to be on the same device, but sparse_mask got ", self.device(), " and ",
              mask.device());
  const Tensor values = mask._nnz() > 0 ? self.unsqueeze(0).index(entries_in_one_row(mask))
                                        : self.new_empty(mask._values().sizes());
  return with_entries(mask, mask._indices().clone(), values, mask.is_coalesced());
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, m) {
  m.impl("_to_dense", coordinates_to_dense);
  m.impl("_coalesce", coalesce_entries);
  m.impl("sparse_mask", entries_under_mask);
}

}  // namespace
}  // namespace rekindle::adapter
