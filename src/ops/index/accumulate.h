#pragma once

#include "ops/index/places.h"

namespace rekindle::ops {

// How the values that meet at one place become one. accumulate.kernel knows these by number.
enum class Combine { last, sum, mean, product, maximum, minimum };

struct Accumulation {
  Combine combine = Combine::sum;
  bool includes_old_value = true;
  // For slices of a matrix at a vector of indices. Slice n is the source's row `source_rows[n]`, times
  // `factors[n]`, so a source that repeats its rows need not be written out.
  std::optional<View> source_rows{}, factors{};
};

// A scatter in which every element counts. Half types are summed in float, and rounded once.
//
// It sorts the elements by place and joins long runs in a tree, so the result does not vary from run to run.
// Atomics would not do: those that every device has are 32 bits wide, and a loop of them takes quadratic time
// when many elements share a place. They serve only the extremes of 32-bit numbers.
void accumulate(Stream& stream, const Places& to, const View& source, const Accumulation& how);

}  // namespace rekindle::ops
