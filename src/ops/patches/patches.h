#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// The sliding windows of images [batch, channels, height, width], as columns [batch, channels * window,
// places].
struct Patches {
  Dims window, dilation, padding, stride;

  // The places of the window along each dimension of an image.
  Dims places(const Dims& image) const;

  void extract(Stream& stream, const View& columns, const View& images) const;
  // Overlapping windows add up.
  void combine(Stream& stream, const View& images, const View& columns) const;
};

}  // namespace rekindle::ops
