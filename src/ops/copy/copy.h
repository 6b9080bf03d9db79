#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Copies within a device, broadcasting and casting. Equal dtypes keep every bit.
void copy(Stream& stream, const View& to, const View& from);
void fill(Stream& stream, const View& to, const Scalar& value);

// Kernels that only move data are compiled for one dtype of each width.
Dtype bits_of_width(int64_t bytes);
View as_bits(View view);

}  // namespace rekindle::ops
