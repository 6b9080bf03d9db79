#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Pooling over the last `rank` dimensions (1 to 3) of tensors with any strides. With `positions` it takes
// each window's maximum, whose place in its image they hold in row-major order. Without, it takes the
// average.
struct Pooling {
  int rank = 2;
  bool adaptive = false;  // the windows follow from the two shapes, and the four lists are unused
  Dims window, stride, padding, dilation;
  bool count_padding = true;
  int64_t divisor = 0;        // zero: the size of the window
  bool deterministic = true;  // otherwise a gradient's sums may vary in their order

  // Checks the arguments. Not for adaptive pooling, where the caller chooses the shape.
  Dims output_shape(const Dims& input, bool round_up) const;

  void forward(Stream& stream, const View& output, const View& input,
               const std::optional<View>& positions) const;
  void backward(Stream& stream, const View& input_gradient, const View& output_gradient,
                const std::optional<View>& positions) const;
};

}  // namespace rekindle::ops
