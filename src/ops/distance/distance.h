#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// The p-norm distances between the rows of `left` and those of `right`, both [batch, rows, features].
// Distances and gradients are contiguous. If `condensed`, left is right, and only the pairs i < j are stored.
struct Distances {
  View left, right;
  double power;
  bool condensed;

  void forward(Stream& stream, const View& distances) const;
  void backward(Stream& stream, const View& left_gradient, const View& gradient, const View& distances) const;
};

}  // namespace rekindle::ops
