#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Connectionist temporal classification (Graves and others, 2006). A sample's states are its labels with
// blanks around them. Tables of paths are [batch, time, states]. All tensors but the scores are contiguous.
struct CtcLoss {
  View scores;   // logarithms of probabilities, [time, batch, classes]
  View labels;   // of any integer dtype
  View samples;  // [batch, 3] of int64: the time steps, the number of labels, and the place of the first
  int64_t blank;

  void forward(Stream& stream, const View& losses, const View& prefixes) const;
  // As in PyTorch, the gradient is that of the scores before their log-softmax.
  void backward(Stream& stream, const View& score_gradient, const View& gradient, const View& losses,
                const View& prefixes, bool zero_infinity) const;
};

}  // namespace rekindle::ops
