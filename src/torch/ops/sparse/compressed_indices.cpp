// The indices of the compressed layouts, in dense operators. Each offset is where a row's entries begin.
#include <ATen/ops/arange.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/stack.h>

#include "torch/dispatch/declare.h"
#include "torch/ops/sparse/entries.h"

namespace rekindle::adapter {
namespace {

Tensor& compress_rows(const Tensor& rows, int64_t size, bool out_int32, Tensor& out) {
  TORCH_CHECK(rows.dim() <= 1, "Input is supposed to be a vector, but got ", rows.dim(),
              " dimensional tensor.");
  const Tensor sorted = rows.reshape({-1}).to(at::kLong).contiguous();
  return deliver(at::searchsorted(sorted, at::arange(size + 1, sorted.options()), out_int32), out);
}

Tensor& expand_rows(const Tensor& offsets, const Tensor& columns, bool out_int32, bool transpose,
                    Tensor& out) {
  TORCH_CHECK(offsets.dim() == columns.dim() && columns.dim() > 0,
              "crow_indices and col_indices are supposed to have the same dimensionality, but got ",
              offsets.dim(), " and ", columns.dim(), " dimensional tensors, respectively.");
  const Tensor rows = rows_of_entries(offsets, columns.size(-1), at::kLong);
  std::vector<Tensor> coordinates;
  for (int64_t d = 0; d + 1 < columns.dim(); ++d) {
    c10::DimVector shape(columns.dim(), 1);
    shape[d] = columns.size(d);
    coordinates.push_back(at::arange(shape[d], rows.options()).view(shape).expand_as(columns));
  }
  coordinates.push_back(transpose ? columns : rows);
  coordinates.push_back(transpose ? rows : columns);
  return deliver(at::stack(coordinates).flatten(1).to(out_int32 ? at::kInt : at::kLong), out);
}

void validate_compressed(bool is_crow, const Tensor& offsets, const Tensor& columns, int64_t /*height*/,
                         int64_t width, int64_t count) {
  const auto holds = [](const Tensor& condition) { return condition.all().item<bool>(); };
  const char* compressed = is_crow ? "crow_indices" : "ccol_indices";
  const char* plain = is_crow ? "col_indices" : "row_indices";
  const char* limit = is_crow ? "ncols" : "nrows";
  TORCH_CHECK(holds(offsets.select(-1, 0).eq(0)), "`", compressed, "[..., 0] == 0` is not satisfied.");
  TORCH_CHECK(holds(offsets.select(-1, -1).eq(count)), "`", compressed,
              "[..., -1] == nnz` is not satisfied.");
  const Tensor lengths = offsets.to(at::kLong).diff();
  TORCH_CHECK(holds(lengths.ge(0).logical_and_(lengths.le(width))), "`0 <= ", compressed, "[..., 1:] - ",
              compressed, "[..., :-1] <= ", limit, "` is not satisfied.");
  if (columns.numel() == 0) return;
  const Tensor wide = columns.to(at::kLong);
  TORCH_CHECK(holds(wide.ge(0).logical_and_(wide.lt(width))), "`0 <= ", plain, " < ", limit,
              "` is not satisfied.");
  TORCH_CHECK(holds(wide.diff().gt(0).logical_or_(
                  rows_of_entries(offsets, columns.size(-1), at::kLong).diff().gt(0))),
              "`", plain, "[..., ", compressed, "[..., i - 1]:", compressed,
              "[..., i]] are sorted and distinct along the last dimension values` is not satisfied.");
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("_convert_indices_from_coo_to_csr.out", compress_rows);
  m.impl("_convert_indices_from_csr_to_coo.out", expand_rows);
  m.impl("_validate_compressed_sparse_indices", validate_compressed);
}

}  // namespace
}  // namespace rekindle::adapter
