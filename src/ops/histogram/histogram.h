#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

struct Interval {
  double low, high;
};

// Counts elements into the bins of the one-dimensional `counts`, and skips those that have no bin.
// The bins divide the closed `range` evenly. Without one, an integer element is the number of its bin.
void histogram(Stream& stream, const View& counts, const View& input, std::optional<Interval> range);

}  // namespace rekindle::ops
