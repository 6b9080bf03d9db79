// Operators that find an element's place or group: searches, unique elements and histograms.
#include <ATen/ScalarOps.h>
#include <ATen/native/BucketizationUtils.h>
#include <ATen/ops/result_type.h>
#include <ATen/ops/stack.h>

#include "ops/histogram/histogram.h"
#include "ops/sort/search.h"
#include "torch/ops/grouping.generated.h"

namespace rekindle::adapter {
namespace {

Tensor places_in(const Tensor& sorted, const Tensor& queries, bool out_int32 = false, bool right = false,
                 std::optional<TextArgument> side = std::nullopt,
                 const std::optional<Tensor>& sorter = std::nullopt) {
  Tensor out = new_tensor(queries.sizes(), queries.options().dtype(out_int32 ? at::kInt : at::kLong));
  at::native::searchsorted_pre_check(sorted, queries, out, out_int32, right, side, sorter.value_or(Tensor()));
  const c10::ScalarType common = at::result_type(sorted, queries);
  const Tensor sought = queries.to(common), rows = sorted.to(common);
  const ops::Search kind = right || side == "right" ? ops::Search::right : ops::Search::left;
  ops::search(stream_of(out), kind, view_of(out), view_of(sought), view_of(rows), optional_view_of(sorter));
  return out;
}

// A number is promoted and cast as it is in a comparison. It never becomes a double on the way.
Tensor promoted_number(const at::Scalar& number, const Tensor& other) {
  const c10::ScalarType type = at::result_type(other, number);
  return other.new_full({}, c10::scalar_to_tensor(number).to(type).item(), type);
}

OPERATOR(searchsorted_Tensor) { return places_in(sorted_sequence, self, out_int32, right, side, sorter); }

OPERATOR(searchsorted_Scalar) {
  return places_in(sorted_sequence, promoted_number(self, sorted_sequence), out_int32, right, side, sorter);
}

OPERATOR(bucketize_Tensor) {
  TORCH_CHECK(boundaries.dim() == 1, "boundaries tensor must be 1 dimension, but got dim(", boundaries.dim(),
              ")");
  return places_in(boundaries, self, out_int32, right);
}

OPERATOR(bucketize_Scalar) {
  return kernel_bucketize_Tensor(promoted_number(self, boundaries), boundaries, out_int32, right);
}

UPSTREAM("isin.Tensor_Scalar");

void find_members(const Tensor& out, const Tensor& elements, const Tensor& members, bool invert) {
  const c10::ScalarType common = at::result_type(elements, members);
  const Tensor sought = elements.to(common), sorted = std::get<0>(members.to(common).reshape(-1).sort());
  ops::search(stream_of(out), invert ? ops::Search::absent : ops::Search::present, view_of(out),
              view_of(sought), view_of(sorted));
}

STRUCTURED(isin_Tensor_Tensor) { find_members(out, elements, test_elements, invert); }

STRUCTURED(isin_Scalar_Tensor) {
  at::native::resize_output(out, {});  // torch leaves the shape to the kernel
  find_members(out, promoted_number(element, test_elements), test_elements, invert);
}

// The distinct items, each item's number among them, and their counts.
using Groups = std::tuple<Tensor, Tensor, Tensor>;

// Where runs of equal neighbours along the first dimension start, and the last ends. An item is an element,
// or a row.
Tensor run_edges(const Tensor& items) {
  const Tensor differs = items.slice(0, 1).ne(items.slice(0, 0, -1));
  Tensor edges = items.new_ones({items.size(0) + 1}, at::kBool);
  edges.slice(0, 1, -1).copy_(items.dim() == 1 ? differs : differs.flatten(1).any(1));
  return edges;
}

Tensor run_numbers(const Tensor& edges) { return edges.slice(0, 0, -1).cumsum(0).sub_(1); }

// Puts the numbers of sorted items back in the items' own order.
Tensor unsorted(const Tensor& numbers, const Tensor& order) {
  return numbers.new_empty(numbers.sizes()).scatter_(0, order, numbers);
}

// One integer for each row, in the rows' lexicographic order. Each round ranks the keys and joins pairs of
// them.
Tensor row_keys(Tensor rows) {
  while (rows.size(1) > 1) {
    const auto [sorted, order] = rows.reshape(-1).sort();
    const Tensor ranks = unsorted(run_numbers(run_edges(sorted)), order).view(rows.sizes());
    rows = ranks.slice(1, 0, std::nullopt, 2).mul(ranks.numel());
    rows.slice(1, 0, ranks.size(1) / 2).add_(ranks.slice(1, 1, std::nullopt, 2));
  }
  return rows.select(1, 0);
}

Groups group_items(const Tensor& items, bool consecutive, bool with_inverse, bool with_counts) {
  const auto nothing = [&] { return items.new_empty({0}, at::kLong); };
  if (items.size(0) == 0) return {items.clone(), nothing(), nothing()};
  Tensor keys = items, order;
  if (!consecutive) std::tie(keys, order) = (items.dim() == 1 ? items : row_keys(items.flatten(1))).sort();
  const Tensor edges = run_edges(keys), bounds = edges.nonzero().squeeze(1), starts = bounds.slice(0, 0, -1);
  Tensor inverse = with_inverse ? run_numbers(edges) : nothing();
  if (with_inverse && !consecutive) inverse = unsorted(inverse, order);
  return {items.index_select(0, consecutive ? starts : order.index_select(0, starts)), inverse,
          with_counts ? bounds.slice(0, 1).sub(starts) : nothing()};
}

// Many integers of a narrow range, such as labels or the nodes of a graph, need no sort.
std::optional<Groups> group_by_table(const Tensor& elements, bool with_inverse, bool with_counts) {
  constexpr int64_t worth_a_wait = 1 << 16;
  if ((elements.scalar_type() != at::kLong && elements.scalar_type() != at::kInt) ||
      elements.numel() < worth_a_wait)
    return std::nullopt;
  const Tensor extremes = at::stack({elements.min(), elements.max()}).cpu();
  const auto least = extremes[0].item<int64_t>();
  const uint64_t reach = static_cast<uint64_t>(extremes[1].item<int64_t>()) - static_cast<uint64_t>(least);
  if (reach >= static_cast<uint64_t>(elements.numel())) return std::nullopt;
  const Tensor places = least == 0 ? elements.to(at::kLong) : elements.to(at::kLong).sub(least);
  const Tensor table =
      with_counts
          ? places.bincount()
          : places.new_zeros({static_cast<int64_t>(reach) + 1}, at::kBool).index_fill_(0, places, true);
  const Tensor present = table.nonzero().squeeze(1), nothing = places.new_empty({0});
  return Groups{present.add(least).to(elements.scalar_type()),
                with_inverse ? table.ne(0).cumsum(0).sub_(1).index_select(0, places) : nothing,
                with_counts ? table.index_select(0, present) : nothing.clone()};
}

Groups group_elements(const Tensor& self, bool consecutive, bool with_inverse, bool with_counts) {
  const Tensor elements = self.reshape(-1);
  const auto tabled = consecutive ? std::nullopt : group_by_table(elements, with_inverse, with_counts);
  Groups groups = tabled ? *tabled : group_items(elements, consecutive, with_inverse, with_counts);
  if (with_inverse) std::get<1>(groups) = std::get<1>(groups).view(self.sizes());
  return groups;
}

// As on the CPU, the inverse and the counts come whether or not they are asked for.
Groups group_slices(const Tensor& self, int64_t dim, bool consecutive) {
  const auto empty_dims = std::count(self.sizes().begin(), self.sizes().end(), 0);
  if (self.size(dim) == 0) {
    TORCH_CHECK(empty_dims == 1,
                "Number of zero sized dimensions is more than one, so unique cannot be applied ");
  } else {
    TORCH_CHECK(empty_dims == 0,
                "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied");
  }
  const auto [slices, inverse, counts] = group_items(self.movedim(dim, 0), consecutive, true, true);
  return {slices.movedim(0, dim), inverse, counts};
}

OPERATOR(_unique2) { return group_elements(self, false, return_inverse, return_counts); }
OPERATOR(unique_dim) { return group_slices(self, dim, false); }
OPERATOR(unique_dim_consecutive) { return group_slices(self, dim, true); }

OPERATOR(_unique) {
  const Groups groups = group_elements(self, false, return_inverse, false);
  return {std::get<0>(groups), std::get<1>(groups)};
}

OPERATOR(unique_consecutive) {
  if (!dim || (*dim == 0 && self.dim() == 1))
    return group_elements(self, true, return_inverse, return_counts);
  return group_slices(self, *dim, true);
}

OPERATOR(bincount) {
  TORCH_CHECK_NOT_IMPLEMENTED(c10::isIntegralType(self.scalar_type(), false),
                              "\"bincount\" not implemented for '", self.scalar_type(), "'");
  TORCH_CHECK(minlength >= 0, "minlength should be >= 0");
  if (self.dim() == 1 && self.numel() == 0) return self.new_zeros({minlength}, at::kLong);
  TORCH_CHECK(self.dim() == 1 && self.min().item<int64_t>() >= 0,
              "bincount only supports 1-d non-negative integral inputs.");
  const auto largest = self.max().item<int64_t>();
  TORCH_CHECK(largest < INT64_MAX, "maximum value of input overflowed, it should be < ", INT64_MAX,
              " but got ", largest);
  const int64_t bins = std::max(largest + 1, minlength);
  if (weights && weights->defined()) {
    TORCH_CHECK(weights->sizes() == self.sizes(), "weights should be 1-d and have the same length as input");
    const Tensor amounts = weights->scalar_type() == at::kFloat ? *weights : weights->to(at::kDouble);
    return amounts.new_zeros({bins}).scatter_add_(0, self.to(at::kLong), amounts);
  }
  Tensor counts = new_tensor({bins}, self.options().dtype(at::kLong));
  ops::histogram(stream_of(self), view_of(counts), view_of(self), std::nullopt);
  return counts;
}

OPERATOR(histc) {
  TORCH_CHECK(bins > 0, "torch.histc: bins must be > 0, but got ", bins);
  double low = min.toDouble(), high = max.toDouble();
  if (low == high && self.numel() > 0)
    std::tie(low, high) = std::pair(self.min().item<double>(), self.max().item<double>());
  if (low == high) std::tie(low, high) = std::pair(low - 1, high + 1);
  TORCH_CHECK(std::isfinite(low) && std::isfinite(high), "torch.histc: range of [", low, ", ", high,
              "] is not finite");
  TORCH_CHECK(low < high, "torch.histc: max must be larger than min");
  // torch.cuda takes integers too, and programs count class labels that way.
  const bool has_fp64 = stream_of(self).device().capabilities().fp64;
  const Tensor input =
      c10::isIntegralType(self.scalar_type(), false) ? self.to(has_fp64 ? at::kDouble : at::kFloat) : self;
  const auto edge = [&](double value) { return held_by(input.scalar_type(), value).toDouble(); };
  Tensor counts = new_tensor({bins}, self.options());
  ops::histogram(stream_of(self), view_of(counts), view_of(input), ops::Interval{edge(low), edge(high)});
  return counts;
}

}  // namespace
}  // namespace rekindle::adapter
