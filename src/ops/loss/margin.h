#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// The hinge loss between each of a sample's target classes and each other class. All tensors are contiguous.
// Scores are [batch, classes]. Targets are [batch, 1], or with `several` [batch, classes], up to the first
// -1.
struct MarginLoss {
  View scores, targets;
  bool several;
  std::optional<View> class_weights;
  double margin = 1;
  bool squared = false;

  // Each class's share of its sample's loss, and whether it is a target.
  void forward(Stream& stream, const View& terms, const View& is_target) const;
  // The derivatives of each sample's loss.
  void slopes(Stream& stream, const View& derivatives) const;
};

}  // namespace rekindle::ops
