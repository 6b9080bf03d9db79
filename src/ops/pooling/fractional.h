#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Fractional max pooling (Graham, 2014) of tensors [batch, channels, depth, height, width].
// Positions are contiguous. `samples` is [batch, channels, 3], and shifts the windows of each dimension.
void fractional_max_pool(Stream& stream, const View& output, const View& positions, const View& input,
                         const Dims& window, const View& samples);
void fractional_max_pool_backward(Stream& stream, const View& input_gradient, const View& gradient,
                                  const View& positions, const Dims& window);

}  // namespace rekindle::ops
