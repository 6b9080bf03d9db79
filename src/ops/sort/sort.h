#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Sorts stably along `dim`, with NaN as the largest value and the two zeros as equals.
// The outputs may be shorter than the input along `dim`: they get the sorted elements from number `first` on.
// `positions` is int64. Neither output may overlap the input.
void sort(Stream& stream, const View& values, const View& positions, const View& input, int dim,
          bool descending, int64_t first = 0);

// The same for a vector of integers from -1 to below `bound`, in fewer passes. The -1s come first or last.
void sort_keys(Stream& stream, const View& sorted, const View& positions, const View& keys, int64_t bound);

}  // namespace rekindle::ops
