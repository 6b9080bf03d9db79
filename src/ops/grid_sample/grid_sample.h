#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Samples an input [batch, channels, *space] at a grid [batch, *points, 2 or 3] of coordinates from -1 to 1.
struct GridSample {
  enum class Filter { linear, nearest, cubic };
  enum class Outside { zeros, border, reflection };
  View input, grid;
  Filter filter;
  Outside outside;
  bool align_corners;

  void forward(Stream& stream, const View& output) const;
  // The grid's gradient is contiguous.
  void grid_backward(Stream& stream, const View& grid_gradient, const View& gradient) const;
  // Adds to a gradient in the dtype that the input is computed in. Sums `in_order` repeat exactly, but are
  // slow.
  void input_backward(Stream& stream, const View& input_gradient, const View& gradient, bool in_order) const;
};

}  // namespace rekindle::ops
