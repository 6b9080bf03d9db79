#include "torch/ops/sparse/matrices.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/stack.h>

#include "ops/sparse/keys.h"
#include "ops/sparse/products.h"

namespace rekindle::adapter {
namespace {

// Kernels read whole rows.
Tensor with_dense_rows(const Tensor& matrix) {
  const Tensor plain = matrix.resolve_conj().resolve_neg();
  return plain.stride(1) == 1 ? plain : plain.contiguous();
}

// Where to cut the left entries so that each part makes about `budget` products.
std::vector<int64_t> cuts_for(const Tensor& depths, const Tensor& sorted_depths, int64_t budget) {
  const Tensor made = at::searchsorted(sorted_depths, depths, false, true)
                          .sub_(at::searchsorted(sorted_depths, depths))
                          .cumsum(0);
  const int64_t parts = depths.numel() > 0 ? made[-1].item<int64_t>() / budget + 1 : 1;
  const Tensor cuts = at::searchsorted(made, at::arange(1, parts, made.options()).mul_(budget)).cpu();
  return {cuts.const_data_ptr<int64_t>(), cuts.const_data_ptr<int64_t>() + cuts.numel()};
}

}  // namespace

SparseMatrix::SparseMatrix(const Tensor& sparse) {
  TORCH_CHECK(sparse.dense_dim() == 0, "A sparse product takes scalar values, but got ", sparse.dense_dim(),
              " dense dimensions");
  const int64_t height = sparse.size(-2), width = sparse.size(-1);
  const bool is_csc = sparse.layout() == at::kSparseCsc;
  if (sparse.dim() == 2 && (sparse.layout() == at::kSparseCsr || is_csc)) {
    const auto [offsets, others] = compressed_parts(sparse);
    TORCH_CHECK(offsets.numel() == (is_csc ? width : height) + 1 && others.sizes() == sparse.values().sizes(),
                "A compressed matrix of shape ", sparse.sizes(), " cannot have ", offsets.numel(),
                " offsets, ", others.numel(), " indices and ", sparse.values().numel(), " values");
    rows = rows_of_entries(offsets, others.numel(), scalar_type_of(ops::key_dtype(offsets.numel())));
    columns = keys_of(others.unsqueeze(0), is_csc ? height : width);
    values = sparse.values().contiguous(), rows_rise_ = true;
    if (is_csc) *this = transposed();
    return;
  }
  const Entries entries(sparse);
  const int64_t batch_dims = sparse.dim() - 2;
  Tensor to_columns = entries.indices.narrow(0, -1, 1);
  if (batch_dims > 0) to_columns = at::cat({entries.indices.narrow(0, 0, batch_dims), to_columns});
  c10::DimVector sizes(sparse.sizes().slice(0, batch_dims + 1));
  rows = keys_of(entries.indices.narrow(0, 0, batch_dims + 1), sizes);
  sizes.back() = width;
  columns = keys_of(to_columns, sizes);
  values = entries.values.contiguous(),
  rows_rise_ = entries.is_coalesced || sparse.layout() == at::kSparseCsr;
}

SparseMatrix SparseMatrix::transposed() const {
  SparseMatrix other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.rows_rise_, other.columns_rise_);
  return other;
}

void SparseMatrix::multiply(const Tensor& out, const Tensor& dense, const at::Scalar& alpha,
                            bool adds) const {
  const Tensor factor = with_dense_rows(dense), numbers = values.resolve_conj().resolve_neg();
  const auto sum = rows_rise_ ? ops::sum_sorted_terms : ops::sum_terms;
  sum(stream_of(out), view_of(out), {view_of(rows), view_of(columns), view_of(numbers)}, view_of(factor),
      {scalar_of(alpha), adds});
}

Tensor SparseMatrix::sample(const Tensor& left, const Tensor& right) const {
  const Tensor first = with_dense_rows(left), second = with_dense_rows(right);
  Tensor products = new_tensor(rows.sizes(), left.options());
  ops::sample_products(stream_of(left), view_of(products), view_of(rows), view_of(columns), view_of(first),
                       view_of(second));
  return products;
}

// It lists the products and coalesces them, a bounded number at a time. The parts follow the rows, so few
// overlap.
Entries sparse_by_sparse(const Tensor& left, const Tensor& right) {
  TORCH_CHECK(left.dense_dim() == 0 && right.dense_dim() == 0,
              "A sparse product takes scalar values, and no dense dimensions");
  const Entries first = Entries(left).coalesced(), second = Entries(right).coalesced();
  const Tensor depths = keys_of(first.indices.narrow(0, 1, 1), left.size(1));
  const Tensor sorted_depths = keys_of(second.indices.narrow(0, 0, 1), left.size(1));
  constexpr int64_t bytes_per_product = 128;
  const int64_t budget =
      std::clamp<int64_t>(stream_of(left).device().memory_limit() / 16 / bytes_per_product, 1 << 12, 1 << 24);
  std::vector<int64_t> cuts = cuts_for(depths, sorted_depths, budget);
  cuts.push_back(first.count());
  const c10::ScalarType wide = at::toOpMathType(left.scalar_type());
  const c10::DimVector sizes{left.size(0), right.size(1)};
  std::vector<Tensor> indices, values;
  int64_t start = 0;
  for (const int64_t end : cuts) {
    const auto [own, others] = matching_pairs(depths.slice(0, start, end), sorted_depths);
    own.add_(std::exchange(start, end));
    const Entries part =
        Entries(at::stack({first.indices[0].index_select(0, own), second.indices[1].index_select(0, others)}),
                first.values.index_select(0, own).to(wide).mul_(second.values.index_select(0, others)), sizes,
                false)
            .coalesced();
    indices.push_back(part.indices), values.push_back(part.values);
  }
  Entries product = Entries(at::cat(indices, 1), at::cat(values), sizes, cuts.size() == 1).coalesced();
  product.values = product.values.to(left.scalar_type());
  return product;
}

}  // namespace rekindle::adapter
