// Exact sums of products of bytes, from which their zero points are taken first. A zero point may be absent.
#pragma once

#include "onnx/description.h"

namespace rekindle::onnx {

// A vector of zero points has one for each row of `a`, or each column of `b`.
Tensor integer_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero);
Tensor integer_convolution(const Node& node, const Tensor& image, const Tensor& image_zero,
                           const Tensor& weight, const Tensor& weight_zero);

// The same bits as int8, less 128 if they were unsigned.
Tensor signed_bytes(const Tensor& bytes);

}  // namespace rekindle::onnx
