#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

enum class Softmax { plain, logarithm };

// All tensors have one shape, of at least one dimension, and any strides.
void softmax(Stream& stream, Softmax form, const View& output, const View& input, int dim);
void softmax_backward(Stream& stream, Softmax form, const View& input_gradient, const View& output_gradient,
                      const View& output, int dim);

}  // namespace rekindle::ops
