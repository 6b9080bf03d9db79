#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

enum class LossReduction { none, mean, sum };

// The negative log-likelihood loss. Inputs are [batch, classes, *space], and targets [batch, *space].
// A target that is neither a class nor `ignored` is a fault.
struct LikelihoodLoss {
  View target;
  std::optional<View> class_weights;
  LossReduction reduction = LossReduction::mean;
  int64_t ignored = -100;

  // Checks the arguments.
  Dims output_shape(const Dims& input) const;

  void forward(Stream& stream, const View& output, const View& total_weight, const View& input) const;
  void backward(Stream& stream, const View& input_gradient, const View& output_gradient,
                const View& total_weight) const;
};

}  // namespace rekindle::ops
