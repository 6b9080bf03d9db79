// Sums and products of elements. Torch's own kernels make the other forms, and subtraction, of these two.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/ops/_sparse_broadcast_to.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/result_type.h>

#include "torch/ops/sparse/entries.h"

namespace rekindle::adapter {
namespace {

Tensor& add_to_dense(const Tensor& dense, const Tensor& sparse, const at::Scalar& alpha,
                     c10::ScalarType common, Tensor& out) {
  if (!out.is_same(dense) || common != out.scalar_type()) {
    const Tensor sum = dense.to(common, false, true, at::MemoryFormat::Contiguous);
    add_entries(sum, Entries(sparse), alpha);
    return assign_sparse(out, sum);
  }
  at::assert_no_internal_overlap(out);
  add_entries(out, Entries(sparse), alpha);
  return out;
}

Tensor& add_sparse_out(const Tensor& self, const Tensor& other, const at::Scalar& alpha, Tensor& out) {
  TORCH_CHECK(!self.is_sparse() || !is_dense(other),
              "add(sparse, dense) is not supported. Use add(dense, sparse) instead.");
  TORCH_CHECK(self.sizes() == other.sizes(),
              "add: expected 'self' and 'other' to have same size, but self has size ", self.sizes(),
              " while other has size ", other.sizes(), " (sparse addition does not broadcast)");
  require_one_device("add", {self, other, out});
  const c10::ScalarType common = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  at::native::alpha_check(common, alpha);
  const auto scaled = [&](const Tensor& values) {
    return alpha.equal(1) ? values.to(common) : values.to(common).mul(alpha).to(common);
  };
  if (is_dense(other)) {
    if (is_dense(self)) return assign_sparse(out, self.add(other, alpha));
    return add_to_dense(scaled(other), self, 1, common, out);
  }
  if (is_dense(self)) return add_to_dense(self, other, alpha, common, out);
  Entries first(self);
  const Entries second(other);
  // An empty tensor has whichever sparse dimensions the other has.
  if (first.count() == 0)
    first = {second.indices.narrow(1, 0, 0), second.values.narrow(0, 0, 0), self.sizes(), true};
  if (second.count() == 0)
    return assign_sparse(out, Entries(first.indices.clone(), first.values.to(common, false, true),
                                      self.sizes(), first.is_coalesced)
                                  .tensor_like(self));
  TORCH_CHECK(first.sparse_dim() == second.sparse_dim(),
              "add: expected 'self' and 'other' to have same density, but 'self' has ", first.sparse_dim(),
              " sparse dimensions while 'other' has ", second.sparse_dim(), " sparse dimensions");
  const Entries sum(at::cat({first.indices, second.indices}, 1),
                    at::cat({first.values.to(common), scaled(second.values)}), self.sizes(), false);
  // Coalescing waits for the device. Left out for ever, it would let a running sum outgrow the dense tensor.
  const bool coalesces =
      (first.is_coalesced && second.is_coalesced) || sum.count() > c10::multiply_integers(sum.sparse_sizes());
  return assign_sparse(out, (coalesces ? sum.coalesced() : sum).tensor_like(self));
}

Entries broadcast_entries(const Tensor& sparse, c10::IntArrayRef shape) {
  return Entries(sparse.sizes() == shape ? sparse : at::_sparse_broadcast_to(sparse, shape));
}

Tensor times_dense(const Tensor& sparse, const Tensor& dense, c10::ScalarType common) {
  const c10::DimVector shape = at::infer_size_dimvector(sparse.sizes(), dense.sizes());
  const Entries own = broadcast_entries(sparse, shape);
  if (dense.dim() > 0) require_one_device("mul", {sparse, dense});
  const Tensor factors = dense.dim() == 0 ? dense : values_at(dense.expand(shape), own);
  return Entries(own.indices.clone(), own.values.to(common).mul(factors).to(common), shape, own.is_coalesced)
      .tensor();
}

Tensor times_sparse(const Tensor& self, const Tensor& other, c10::ScalarType common) {
  require_one_device("mul", {self, other});
  const c10::DimVector shape = at::infer_size_dimvector(self.sizes(), other.sizes());
  const Entries first = broadcast_entries(self, shape).coalesced(),
                second = broadcast_entries(other, shape).coalesced();
  if (second.count() == 0)
    return Entries(second.indices.clone(), second.values.to(common, false, true), shape, true).tensor();
  const auto [positions, is_there] = find_entries(second, first);
  const Tensor kept = is_there.nonzero().squeeze(1);
  const Tensor values =
      first.values.index_select(0, kept).mul(second.values.index_select(0, positions.index_select(0, kept)));
  return Entries(first.indices.index_select(1, kept), values.to(common), shape, true).tensor();
}

Tensor& multiply_sparse_out(const Tensor& self, const Tensor& other, Tensor& out) {
  const c10::ScalarType common = at::result_type(self, other);
  if (is_dense(self) && is_dense(other)) return assign_sparse(out, self.mul(other));
  if (is_dense(other)) return assign_sparse(out, times_dense(self, other, common));
  if (is_dense(self)) return assign_sparse(out, times_dense(other, self, common));
  if (other.dim() == 0 && self.dim() > 0)
    return assign_sparse(out, times_dense(self, other.to_dense(), common));
  if (self.dim() == 0 && other.dim() > 0)
    return assign_sparse(out, times_dense(other, self.to_dense(), common));
  return assign_sparse(out, times_sparse(self, other, common));
}

}  // namespace

void serve_arithmetic(torch::Library& library, SparseKey key) {
  library.impl("add.out", add_sparse_out);
  if (key == SparseKey::coordinates) library.impl("mul.out", multiply_sparse_out);
}

}  // namespace rekindle::adapter
