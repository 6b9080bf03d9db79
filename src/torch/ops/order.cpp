// Scans, sorts and the statistics that follow from a sorted row.
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/arange.h>

#include "ops/scan/scan.h"
#include "ops/sort/sort.h"
#include "torch/ops/order.generated.h"

namespace rekindle::adapter {
namespace {

using Pair = std::tuple<Tensor, Tensor>;

View as_rows(const Tensor& tensor) {
  return tensor.dim() == 0 ? view_of(tensor).unsqueezed(0) : view_of(tensor);
}

int axis_of(const Tensor& tensor, int64_t dim) {
  return static_cast<int>(c10::maybe_wrap_dim(dim, tensor.dim()));
}

// A copy of the input if writing the outputs could change it.
Tensor apart_from(const Tensor& self, const Tensor& values, const Tensor& indices) {
  return self.is_alias_of(values) || self.is_alias_of(indices) ? self.clone() : self;
}

void accumulate(ops::Scan kind, const Tensor& out, const Tensor& self, int64_t dim) {
  const Tensor input = self.is_same(out) ? self : apart_from(self, out, out);
  ops::scan(stream_of(self), kind, {as_rows(out)}, as_rows(input), axis_of(self, dim));
}

STRUCTURED(cumsum) { accumulate(ops::Scan::sum, out, self, dim); }
STRUCTURED(cumprod) { accumulate(ops::Scan::product, out, self, dim); }

OPERATOR(_logcumsumexp) {
  Tensor out = new_tensor(self.sizes(), self.options());
  accumulate(ops::Scan::log_sum_exp, out, self, dim);
  return out;
}

void track_extreme(ops::Scan kind, const Tensor& self, const Tensor& values, const Tensor& indices,
                   int64_t dim) {
  const Tensor input = apart_from(self, values, indices);
  ops::scan(stream_of(self), kind, {as_rows(values), as_rows(indices)}, as_rows(input), axis_of(self, dim));
}

OPERATOR(_cummax_helper) { track_extreme(ops::Scan::maximum, self, values, indices, dim); }
OPERATOR(_cummin_helper) { track_extreme(ops::Scan::minimum, self, values, indices, dim); }

void sort_into(const Tensor& values, const Tensor& indices, const Tensor& self, int64_t dim, bool descending,
               int64_t first = 0) {
  const Tensor input = apart_from(self, values, indices);
  ops::sort(stream_of(self), as_rows(values), as_rows(indices), as_rows(input), axis_of(self, dim),
            descending, first);
}

STRUCTURED(sort_stable) { sort_into(values, indices, self, dim, descending); }
STRUCTURED(topk) { sort_into(values, indices, self, dim, largest); }

// Element number `rank` of each sorted row. The dimension stays, with a size of one.
Pair ranked(const Tensor& rows, int64_t dim, int64_t rank) {
  at::DimVector shape(rows.sizes());
  shape[dim] = 1;
  const Tensor values = new_tensor(shape, rows.options()),
               indices = new_tensor(shape, rows.options().dtype(at::kLong));
  sort_into(values, indices, rows, dim, false, rank);
  return {values, indices};
}

Pair picked(const Pair& sorted, int64_t dim, const Tensor& ranks) {
  return {std::get<0>(sorted).gather(dim, ranks), std::get<1>(sorted).gather(dim, ranks)};
}

Pair middle(const Tensor& rows, int64_t dim, bool skips_nan) {
  const int64_t length = rows.size(dim);
  if (!rows.is_floating_point()) return ranked(rows, dim, (length - 1) / 2);
  // NaN sorts last.
  if (skips_nan) return picked(rows.sort(dim), dim, rows.eq(rows).sum(dim, true).sub_(1).div_(2, "trunc"));
  const auto [values, indices] = ranked(rows, dim, (length - 1) / 2);
  const auto [largest, first_largest] = rows.max(dim, true);
  const Tensor are_numbers = largest.eq(largest);
  return {values.where(are_numbers, largest), indices.where(are_numbers, first_largest)};
}

// The smallest of the most frequent values, at its last position.
Pair most_frequent(const Tensor& rows, int64_t dim) {
  const Pair sorted = rows.sort(dim);
  const Tensor values = std::get<0>(sorted).transpose(dim, -1);
  const Tensor starts_run = values.new_ones(values.sizes(), at::kBool);
  starts_run.slice(-1, 1).copy_(values.slice(-1, 1).ne(values.slice(-1, 0, -1)));
  const Tensor run_start = std::get<1>(starts_run.cummax(-1));
  const Tensor ranks = at::arange(rows.size(dim), run_start.options()).sub(run_start).argmax(-1, true);
  return picked(sorted, dim, ranks.transpose(dim, -1));
}

// Checks the dimension, and shapes the results of `choose(rows, dim)` as a reduction's.
template <class Choose>
Pair choose_along(const char* name, const Tensor& self, int64_t dim, bool keepdim, const Choose& choose) {
  const int axis = axis_of(self, dim);
  const Tensor rows = self.dim() == 0 ? self.unsqueeze(0) : self;
  TORCH_CHECK_INDEX(rows.size(axis) != 0, name, "(): Expected reduction dim ", axis,
                    " to have non-zero size.");
  auto [values, indices] = choose(rows, axis);
  if (keepdim && self.dim() > 0) return {values, indices};
  return {values.squeeze_(axis), indices.squeeze_(axis)};
}

OPERATOR(kthvalue_values) {
  at::assert_no_overlap(self, values);
  const auto choose = [&](const Tensor& rows, int64_t axis) {
    TORCH_CHECK(k >= 1 && k <= rows.size(axis), "kthvalue(): selected number k out of range for dimension ",
                axis);
    return ranked(rows, axis, k - 1);
  };
  return deliver(choose_along("kthvalue", self, dim, keepdim, choose), values, indices);
}

Pair median_along(const Tensor& self, int64_t dim, bool keepdim, bool skips_nan) {
  return choose_along("median", self, dim, keepdim,
                      [&](const Tensor& rows, int64_t axis) { return middle(rows, axis, skips_nan); });
}

Tensor median_of_all(const Tensor& self, bool skips_nan) {
  if (self.numel() == 0) return self.new_full({}, NAN, at::kFloat).to(self.scalar_type());
  return std::get<0>(median_along(self.reshape(-1), 0, false, skips_nan));
}

OPERATOR(median) { return median_of_all(self, false); }
OPERATOR(nanmedian) { return median_of_all(self, true); }
OPERATOR(median_dim_values) { return deliver(median_along(self, dim, keepdim, false), values, indices); }
OPERATOR(nanmedian_dim_values) { return deliver(median_along(self, dim, keepdim, true), values, indices); }
OPERATOR(mode) { return choose_along("mode", self, dim, keepdim, most_frequent); }
OPERATOR(mode_values) { return deliver(kernel_mode(self, dim, keepdim), values, indices); }

}  // namespace
}  // namespace rekindle::adapter
