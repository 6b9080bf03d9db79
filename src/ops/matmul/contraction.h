// The GEMM engine. Rows, columns and depth may each be several strided dimensions, and one operand may be
// read through a sliding window, so all three passes of a convolution are contractions too.
#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

struct Epilogue;
class PackedMatrix;

constexpr int max_window_rank = 3;

// One dimension of a contraction, with the stride of each tensor along it.
struct Axis {
  int64_t size = 1;
  int64_t a = 0, b = 0, out = 0, addend = 0;
  std::array<int64_t, max_window_rank> steps{};  // how it moves the coordinates of the window
};

using Axes = FixedVector<Axis, 1 + max_window_rank>;

// Elements of `b` count as zero where a coordinate, from its origin, leaves [0, extent).
struct Window {
  int rank = 0;
  std::array<int64_t, max_window_rank> origins{}, extents{};
};

// out[batch, row, column] = alpha * sum over depth of a[batch, row, depth] * b[batch, depth, column]
//                           + beta * addend[batch, row, column]
// The views give addresses, dtypes and bounds, and the axes give the strides. `addend` may be `out` itself.
struct Contraction {
  View a, b, out;
  std::optional<View> addend;
  int64_t a_start = 0, b_start = 0;  // offsets of the first elements, which a window may put outside the view
  Axis batch;
  Axes rows, columns, depth;
  Window window;
  Scalar alpha = 1, beta = 1;
  Epilogue* epilogue = nullptr;
  // With one, the operands may differ in dtype. Without, they must not, and are summed as that dtype
  // computes.
  std::optional<Dtype> accumulator;
  // With one, `b` is its bytes, and the strides in `b` are those that it would have if it were dense.
  const PackedMatrix* packed = nullptr;
  bool dots_bytes = false;  // `contract` sets it: the operands are words of four int8 along the depth

  Dtype sum_dtype() const { return computed_as(accumulator.value_or(a.dtype)); }
};

// For matrices, or batches of them. The addend has the shape of `out`.
Contraction product_of(const View& out, const View& a, const View& b, const std::optional<View>& addend);

void contract(Stream& stream, const Contraction& contraction);

}  // namespace rekindle::ops
