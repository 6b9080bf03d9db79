#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// The same memory, with one dimension running backwards.
View reversed(const View& view, int dim);

// Concatenates parts of the dtype of `out`, none of them empty, a dozen in a launch. False if it did nothing,
// since a copy of each part would be as quick.
bool join_small_parts(Stream& stream, const View& out, const std::vector<View>& parts, int dim);

enum class Triangle { lower, upper };

// Copies a triangle of each matrix, up to and with the given diagonal, and zeroes the rest. `out` may be
// `in`.
void keep_triangle(Stream& stream, const View& out, const View& in, Triangle triangle, int64_t diagonal);

}  // namespace rekindle::ops
