// Convolution in one to three dimensions. Tensors have any strides, and PyTorch's order of
// dimensions: images are [batch, channels, *space] and weights [out channels, in channels / groups, *taps].
//
// A transposed convolution is the input gradient of a plain one, so it has no code of its own.
#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

struct Epilogue;

struct Convolution {
  Dims stride, padding, dilation;
  int64_t groups = 1;

  // Checks the arguments.
  Dims output_shape(const Dims& input, const Dims& weight) const;

  void forward(Stream& stream, const View& output, const View& input, const View& weight,
               const std::optional<View>& bias, Epilogue* epilogue = nullptr) const;
  // `bias` has an element for each channel of `input_gradient`.
  void backward_input(Stream& stream, const View& input_gradient, const View& output_gradient,
                      const View& weight, const std::optional<View>& bias) const;
  void backward_weight(Stream& stream, const View& weight_gradient, const View& output_gradient,
                       const View& input) const;
};

// Whether convolutions with many channels are faster on channels-last images.
bool suits_channels_last(Stream& stream, Dtype dtype);

}  // namespace rekindle::ops
