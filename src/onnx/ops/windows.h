// How a convolution or a pool moves over an image.
#pragma once

#include "onnx/mapping.h"

namespace rekindle::onnx {

#define CONVOLUTION_ATTRIBUTES "auto_pad dilations group kernel_shape pads strides"

struct Windows {
  // From the node's attributes, for an image of [batch, channels, *space].
  Windows(const Node& node, const Tensor& image, Integers taps);

  int rank() const { return static_cast<int>(size.size()); }
  int64_t reach(int d) const { return dilation[d] * (size[d] - 1) + 1; }
  bool has_even_padding() const;
  // Of an image that is already padded: [batch, channels, *places, *taps].
  Tensor unfolded(Tensor padded) const;

  Integers size, stride, dilation;
  Numbers before, after;
};

// To windows of more than three dimensions.
const char* objection_to_windows(const Node& node);

Tensor average_pool(const Node& node, const Tensor& image);

}  // namespace rekindle::onnx
