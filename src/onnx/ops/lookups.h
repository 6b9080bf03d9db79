#pragma once

#include "onnx/trace/algebra.h"

namespace rekindle::onnx {

// Reverses the first `lengths[b]` steps of each sequence.
Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int time_axis, int batch_axis);

}  // namespace rekindle::onnx
