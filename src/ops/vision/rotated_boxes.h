#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Intersection over union for each pair. A box is a centre, a width, a height and an angle in degrees,
// anticlockwise in an image. All three tensors are contiguous.
void rotated_overlaps(Stream& stream, const View& out, const View& first, const View& second);

}  // namespace rekindle::ops
