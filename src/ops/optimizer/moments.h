// The optimizers of bitsandbytes, whose moments are floats or codes of a byte. All tensors are contiguous.
#pragma once

#include "ops/quantize/blocks.h"

namespace rekindle::ops {

struct MomentUpdate {
  // moments.kernel has the same numbers.
  enum class Rule { momentum, rmsprop, adagrad, lion, adam, ademamix };
  static constexpr int64_t block_size = 256;

  Rule rule;
  View parameter, gradient;
  // The mean, the mean square and the slow mean, as far as the rule has them. With levels and scales for
  // each, they are codes.
  FixedVector<View, 3> moments, levels, scales;
  double rate, beta1, beta2, beta3, alpha, epsilon, weight_decay, gradient_scale;
  int64_t step;
  // With one, the parameter stays as it is, and this gets the direction in which it would fall, in float32.
  std::optional<View> change;

  void run(Stream& stream) const;
};

}  // namespace rekindle::ops
