// Products of a sparse matrix and dense ones. The work is divided by entries, so rows may have any lengths,
// and it takes no atomics, so results repeat exactly.
#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// A sparse matrix as keys (keys.h), which may repeat.
struct Terms {
  View rows;
  std::optional<View> columns{};  // without them, entry n is in column n
  std::optional<View> values{};   // contiguous, or else ones
};

struct Summing {
  Scalar alpha = 1;
  bool adds = false;  // to the old values
};

// Writes those rows of `out` that have terms: alpha * terms @ dense.
void sum_terms(Stream& stream, const View& out, const Terms& terms, const View& dense, const Summing& how);
// Quicker, for rows that do not fall. One that does is a fault.
void sum_sorted_terms(Stream& stream, const View& out, const Terms& terms, const View& dense,
                      const Summing& how);

// out[n] = left[rows[n]] . right[columns[n]], for matrices of one width and dtype.
void sample_products(Stream& stream, const View& out, const View& rows, const View& columns, const View& left,
                     const View& right);

}  // namespace rekindle::ops
