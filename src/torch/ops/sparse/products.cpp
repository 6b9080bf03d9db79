// Matrix products with a sparse operand or result, in any layout.
#include <ATen/core/grad_mode.h>
#include <ATen/native/ReductionType.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_mm_native.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "torch/device/versions.h"
#include "torch/ops/sparse/matrices.h"

namespace rekindle::adapter {
namespace {

using Number = const at::Scalar&;

c10::DimVector product_shape(const Tensor& left, const Tensor& right, int64_t rank) {
  require_one_device("a sparse product", {left, right});
  TORCH_CHECK(rank >= 2 && left.dim() == rank && right.dim() == rank && left.size(-1) == right.size(-2) &&
                  left.sizes().slice(0, rank - 2) == right.sizes().slice(0, rank - 2),
              "mat1 and mat2 shapes cannot be multiplied (", left.sizes(), " and ", right.sizes(), ")");
  TORCH_CHECK(left.dtype() == right.dtype(),
              "expected mat1 and mat2 to have the same dtype, but got: ", left.dtype(),
              " != ", right.dtype());
  c10::DimVector shape(left.sizes());
  shape.back() = right.size(-1);
  return shape;
}

Tensor all_rows(const Tensor& matrices) { return matrices.flatten(0, -2); }

// beta * addend + alpha * left @ right, where the addend may be undefined. It is sparse if all operands are.
Tensor add_product(const Tensor& addend, const Tensor& left, const Tensor& right, Number beta, Number alpha,
                   int64_t rank) {
  const c10::DimVector shape = product_shape(left, right, rank);
  const bool adds = addend.defined() && !beta.equal(0), stays_sparse = !addend.defined() || !is_dense(addend);
  if (addend.defined()) {
    require_one_device("a sparse product", {addend, left});
    TORCH_CHECK(addend.dtype() == left.dtype(), "self and mat2 must have the same dtype, but got ",
                addend.dtype(), " and ", left.dtype());
  }
  const auto scaled = [&](const Tensor& tensor, Number factor) {
    return factor.equal(1) ? tensor : tensor.mul(factor).to(tensor.scalar_type());
  };
  const auto start = [&](bool transposed) {
    c10::DimVector sizes = shape;
    if (transposed) std::swap(sizes[rank - 2], sizes[rank - 1]);
    const Tensor sum = new_tensor(sizes, left.options().layout(at::kStrided));
    if (adds)
      (transposed ? sum.mT() : sum)
          .copy_(scaled(is_dense(addend) ? addend : addend.to_dense(), beta).expand(shape));
    return adds ? sum : sum.zero_();
  };
  if (!is_dense(left) && !is_dense(right)) {
    TORCH_CHECK_NOT_IMPLEMENTED(rank == 2, "A batched product takes one sparse operand, but got two");
    Entries product = sparse_by_sparse(left, right);
    product.values = scaled(product.values, alpha);
    if (!stays_sparse) return start(false).add_(product.tensor());
    if (adds) return scaled(addend, beta).add(product.tensor_like(addend));
    return product.tensor_like(addend.defined() ? addend : left);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(!addend.defined() || is_dense(addend),
                              "The product of a dense matrix is dense, so it cannot be added to a sparse "
                              "one. See torch.sparse.sampled_addmm.");
  if (is_dense(left) && is_dense(right)) return start(false).add_(left.matmul(right), alpha);
  if (is_dense(right)) {
    Tensor sum = start(false);
    SparseMatrix(left).multiply(all_rows(sum), all_rows(right), alpha, adds);
    return sum;
  }
  const Tensor sum = start(true);
  SparseMatrix(right).transposed().multiply(all_rows(sum), all_rows(left.mT()), alpha, adds);
  return sum.mT().contiguous();
}

template <int Rank>
struct SparseProducts {
  static Tensor added(const Tensor& self, const Tensor& left, const Tensor& right, Number beta,
                      Number alpha) {
    return add_product(self, left, right, beta, alpha, Rank);
  }
  static Tensor& added_out(const Tensor& self, const Tensor& left, const Tensor& right, Number beta,
                           Number alpha, Tensor& out) {
    return assign_sparse(out, added(self, left, right, beta, alpha));
  }
  static Tensor& added_in_place(Tensor& self, const Tensor& left, const Tensor& right, Number beta,
                                Number alpha) {
    TORCH_CHECK(self.sizes() == c10::IntArrayRef(product_shape(left, right, Rank)),
                "An in-place product cannot broadcast a tensor of shape ", self.sizes());
    return added_out(self, left, right, beta, alpha, self);
  }
  // Torch's compressed matrices multiply to CSR.
  static Tensor alone(const Tensor& left, const Tensor& right) {
    const bool converts = left.layout() == at::kSparseCsc && !is_dense(right);
    return add_product({}, converts ? left.to_sparse_csr() : left, right, 0, 1, Rank);
  }
  static Tensor& alone_out(const Tensor& left, const Tensor& right, Tensor& out) {
    return assign_sparse(out, is_dense(out) ? alone(left, right) : add_product(out, left, right, 0, 1, Rank));
  }
};

Tensor& add_vector_product(const Tensor& self, const Tensor& matrix, const Tensor& vector, Number beta,
                           Number alpha, Tensor& out) {
  TORCH_CHECK(vector.dim() == 1 && self.dim() <= 1, "addmv: expected vectors, but got the shapes ",
              self.sizes(), " and ", vector.sizes());
  return assign_sparse(
      out, add_product(self.unsqueeze(-1), matrix, vector.unsqueeze(1), beta, alpha, 2).squeeze(1));
}

// Only the rows that have entries.
Tensor hybrid_product(const Tensor& sparse, const Tensor& dense) {
  const c10::DimVector shape = product_shape(sparse, dense, 2);
  const Entries entries(sparse);
  const auto [rows, numbers] = at::_unique(entries.indices[0], true, true);
  const Entries packed(at::stack({numbers, entries.indices[1]}), entries.values,
                       {rows.numel(), sparse.size(1)}, entries.is_coalesced);
  return Entries(rows.unsqueeze(0), packed.tensor().mm(dense), shape, true).tensor();
}

Tensor& hybrid_product_out(const Tensor& sparse, const Tensor& dense, Tensor& out) {
  return assign_sparse(out, hybrid_product(sparse, dense));
}

Tensor sampled_product(const Tensor& self, const Tensor& left, const Tensor& right, Number beta,
                       Number alpha) {
  TORCH_CHECK(!is_dense(self) && is_dense(left) && is_dense(right),
              "sampled_addmm: expected a sparse input, and two strided matrices");
  const c10::DimVector shape = product_shape(left, right, left.dim());
  require_one_device("sampled_addmm", {self, left});
  TORCH_CHECK(self.dtype() == left.dtype(),
              "sampled_addmm: Expected mat1 and self to have the same dtype, but got ", left.dtype(), " and ",
              self.dtype());
  Tensor pattern = self;
  if (self.dim() == 2 && left.dim() > 2) {
    const auto for_each_matrix = [&](const Tensor& part) {
      std::vector<int64_t> sizes = part.sizes().vec();
      sizes.insert(sizes.begin(), shape.begin(), shape.end() - 2);
      return part.expand(sizes).contiguous();
    };
    const auto [offsets, others] = compressed_parts(self);
    c10::DimVector sizes = shape;
    std::copy_n(self.sizes().begin(), 2, sizes.end() - 2);
    pattern = at::_sparse_compressed_tensor_unsafe(for_each_matrix(offsets), for_each_matrix(others),
                                                   for_each_matrix(self.values()), sizes, self.options());
  }
  TORCH_CHECK(pattern.sizes() == c10::IntArrayRef(shape), "sampled_addmm: the input has the shape ",
              self.sizes(), ", but the product has ", c10::IntArrayRef(shape));
  const SparseMatrix entries(pattern);
  const Tensor values = entries.sample(all_rows(left), all_rows(right.mT()));
  if (!alpha.equal(1)) values.mul_(alpha);
  return with_values(pattern, beta.equal(0) ? values : values.add_(entries.values, beta));
}

Tensor& sampled_product_out(const Tensor& self, const Tensor& left, const Tensor& right, Number beta,
                            Number alpha, Tensor& out) {
  return assign_sparse(out, sampled_product(self, left, right, beta, alpha));
}

// The rest is torch.sparse.mm(..., reduce=), which torch has only on the CPU, and libraries call off CUDA.
Tensor row_lengths(const Tensor& csr) { return csr.crow_indices().diff().clamp_min(1).unsqueeze(1); }

std::tuple<Tensor, Tensor> reduced_product(const Tensor& self, const Tensor& other, TextArgument reduce) {
  using at::native::ReductionType;
  const ReductionType how = at::native::get_reduction_enum(reduce);
  TORCH_CHECK(how != ReductionType::PROD && self.layout() == at::kSparseCsr && is_dense(other) &&
                  other.is_floating_point(),
              "sparse_mm_reduce: expected a floating CSR matrix, a dense one, and sum, mean, amax or amin");
  const c10::DimVector shape = product_shape(self, other, 2);
  const Tensor offsets = self.crow_indices();
  if (how == ReductionType::SUM) return {self.mm(other), offsets.new_empty({0})};
  if (how == ReductionType::MEAN) return {self.mm(other).div_(row_lengths(self)), offsets.new_empty({0})};
  const SparseMatrix matrix(self);
  const Tensor terms = other.index_select(0, matrix.columns).mul_(matrix.values.unsqueeze(1));
  const Tensor rows = matrix.rows.to(at::kLong).unsqueeze(1).expand_as(terms);
  const Tensor best = other.new_zeros(shape).scatter_reduce_(
      0, rows, terms, how == ReductionType::MAX ? "amax" : "amin", false);
  const int64_t none = terms.size(0);
  const Tensor is_best = terms.eq(best.gather(0, rows)).logical_or_(terms.isnan());
  const Tensor candidates =
      at::arange(none, offsets.options()).unsqueeze(1).masked_fill(is_best.logical_not(), none);
  return {best, offsets.new_full(shape, none).scatter_reduce_(0, rows, candidates, "amin")};
}

std::tuple<Tensor, Tensor> reduced_product_backward(const Tensor& self, const Tensor& gradient,
                                                    const Tensor& other, TextArgument reduce,
                                                    const Tensor& winners, std::array<bool, 2> wanted) {
  using at::native::ReductionType;
  const ReductionType how = at::native::get_reduction_enum(reduce);
  const SparseMatrix matrix(self);
  if (how == ReductionType::SUM || how == ReductionType::MEAN) {
    const Tensor slopes = how == ReductionType::MEAN ? gradient.div(row_lengths(self)) : gradient;
    return {wanted[0] ? with_values(self, matrix.sample(slopes, other)) : Tensor(),
            wanted[1] ? self.t().mm(slopes) : Tensor()};
  }
  const Tensor has_lost = winners.index_select(0, matrix.rows)
                              .ne(at::arange(matrix.rows.numel(), winners.options()).unsqueeze(1));
  const Tensor slopes = gradient.index_select(0, matrix.rows);
  const auto of_winners = [&](const Tensor& factors) {
    return slopes.mul(factors).masked_fill_(has_lost, 0);
  };
  return {wanted[0] ? with_values(self, of_winners(other.index_select(0, matrix.columns)).sum(1)) : Tensor(),
          wanted[1] ? other.new_zeros(other.sizes())
                          .index_add_(0, matrix.columns, of_winners(matrix.values.unsqueeze(1)))
                    : Tensor()};
}

#if REKINDLE_TORCH_SINCE(2, 7)
// Torch takes a COO matrix's gradient from a whole dense product, but samples a CSR matrix's.
Tensor sparse_mm_with_lean_gradient(const Tensor& sparse, const Tensor& dense) {
  const bool converts = sparse.is_sparse() && sparse.requires_grad() && at::GradMode::is_enabled() &&
                        is_dense(dense) && sparse.dim() == 2 && sparse.dense_dim() == 0 &&
                        sparse.is_privateuseone();
  return at::native::_sparse_mm(converts ? sparse.coalesce().to_sparse_csr() : sparse, dense);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, m) { m.impl("_sparse_mm", sparse_mm_with_lean_gradient); }
#endif

}  // namespace

void serve_products(torch::Library& library, SparseKey key) {
  using One = SparseProducts<2>;
  using Batch = SparseProducts<3>;
  library.impl("mm", One::alone).impl("mm.out", One::alone_out);
  library.impl("addmm", One::added).impl("addmm.out", One::added_out).impl("addmm_", One::added_in_place);
  library.impl("bmm", Batch::alone).impl("bmm.out", Batch::alone_out);
  library.impl("baddbmm", Batch::added)
      .impl("baddbmm.out", Batch::added_out)
      .impl("addmv.out", add_vector_product);
  if (key == SparseKey::coordinates) {
    library.impl("_sparse_sparse_matmul", One::alone)
        .impl("hspmm", hybrid_product)
        .impl("hspmm.out", hybrid_product_out);
    return;
  }
  library.impl("sparse_sampled_addmm", sampled_product).impl("sparse_sampled_addmm.out", sampled_product_out);
  library.impl("_sparse_mm_reduce_impl", reduced_product)
      .impl("_sparse_mm_reduce_impl_backward", reduced_product_backward);
}

}  // namespace rekindle::adapter
