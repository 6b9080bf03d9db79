// A jagged batch is a matrix of all its sequences' rows, and the offsets at which each starts. Its padded
// form is [sequences, length, width]. Rows past that length are dropped, or become zeros.
#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// The jagged and the written tensor are contiguous.
void pad_sequences(Stream& stream, const View& padded, const View& jagged, const View& offsets,
                   const Scalar& padding);
void join_sequences(Stream& stream, const View& jagged, const View& padded, const View& offsets);

}  // namespace rekindle::ops
