#include "ops/convolution/convolution.h"

#include "ops/convolution/methods.h"
#include "ops/matmul/contraction.h"

namespace rekindle::ops {

Dims Convolution::output_shape(const Dims& input, const Dims& weight) const {
  const int space = weight.size() - 2;
  require(space >= 1 && space <= max_window_rank && input.size() == weight.size(),
          "convolution: an input of shape ", input, " does not suit a weight of shape ", weight);
  require(stride.size() == space && padding.size() == space && dilation.size() == space,
          "convolution: stride, padding and dilation need ", space, " values each");
  require(groups > 0 && weight[0] % groups == 0 && input[1] == weight[1] * groups,
          "convolution: with groups=", groups, ", an input of shape ", input,
          " does not have the channels for a weight of shape ", weight);
  Dims shape{input[0], weight[0]};
  for (int d = 0; d < space; ++d) {
    require(stride[d] > 0 && dilation[d] > 0 && padding[d] >= 0, "convolution: stride ", stride,
            " and dilation ", dilation, " must be positive, and padding ", padding, " must not be negative");
    const int64_t room = input[2 + d] + 2 * padding[d] - dilation[d] * (weight[2 + d] - 1) - 1;
    require(weight[2 + d] > 0 && room >= 0, "convolution: a weight of shape ", weight,
            " does not fit in the padded input of shape ", input);
    shape.push_back(room / stride[d] + 1);
  }
  return shape;
}

void Convolution::forward(Stream& stream, const View& output, const View& input, const View& weight,
                          const std::optional<View>& bias, Epilogue* epilogue) const {
  convolve(stream, {*this, Pass::forward, input, weight, output, bias, epilogue});
}

void Convolution::backward_input(Stream& stream, const View& input_gradient, const View& output_gradient,
                                 const View& weight, const std::optional<View>& bias) const {
  convolve(stream, {*this, Pass::backward_input, input_gradient, weight, output_gradient, bias});
}

void Convolution::backward_weight(Stream& stream, const View& weight_gradient, const View& output_gradient,
                                  const View& input) const {
  convolve(stream, {*this, Pass::backward_weight, input, weight_gradient, output_gradient, std::nullopt});
}

}  // namespace rekindle::ops
