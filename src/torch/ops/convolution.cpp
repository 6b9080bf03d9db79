#include <ATen/native/ConvUtils.h>
#include <c10/core/GradMode.h>

#include "ops/convolution/convolution.h"
#include "ops/reduce/reduce.h"
#include "torch/ops/convolution.generated.h"

namespace rekindle::adapter {
namespace {

ops::Convolution describe(const Tensor& weight, c10::IntArrayRef stride, c10::IntArrayRef padding,
                          c10::IntArrayRef dilation, int64_t groups) {
  const int64_t space = weight.dim() - 2;
  return {per_dimension(stride, space), per_dimension(padding, space), per_dimension(dilation, space),
          groups};
}

// Results are channels-last if either operand is.
c10::TensorOptions result_options(const Tensor& input, const Tensor& weight) {
  const c10::MemoryFormat format = input.suggest_memory_format();
  return input.options().memory_format(
      format != c10::MemoryFormat::Contiguous ? format : weight.suggest_memory_format());
}

void require_type_of(const Tensor& input, const Tensor& other, const char* role) {
  TORCH_CHECK(!other.defined() || (input.dtype() == other.dtype() && input.device() == other.device()),
              "Input type (", input.toString(), ") and ", role, " type (", other.toString(),
              ") should be the same");
}

OPERATOR(convolution_overrideable) {
  require_type_of(input, weight, "weight");
  require_type_of(input, bias.value_or(Tensor()), "bias");
  const ops::Convolution convolution = describe(weight, stride, padding, dilation, groups);
  if (!transposed) {
    Tensor output =
        new_tensor(sizes_of(convolution.output_shape(dims_of(input.sizes()), dims_of(weight.sizes()))),
                   result_options(input, weight));
    convolution.forward(stream_of(input), view_of(output), view_of(input), view_of(weight),
                        optional_view_of(bias));
    return output;
  }
  for (size_t d = 0; d < output_padding.size(); ++d) {
    TORCH_CHECK(output_padding[d] < std::max(stride[d], dilation[d]),
                "output padding must be smaller than either stride or dilation, but got ", output_padding);
  }
  const auto sizes = at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding,
                                                 stride, dilation, groups);
  TORCH_CHECK(*std::min_element(sizes.begin() + 2, sizes.end()) > 0, "Calculated output size ",
              c10::IntArrayRef(sizes), " is too small");
  Tensor output = new_tensor(sizes, result_options(input, weight));
  convolution.backward_input(stream_of(input), view_of(output), view_of(input), view_of(weight),
                             optional_view_of(bias));
  return output;
}

OPERATOR(convolution_backward_overrideable) {
  require_type_of(input, weight, "weight");
  require_type_of(input, grad_output, "gradient");
  const ops::Convolution convolution = describe(weight, stride, padding, dilation, groups);
  const View gradient = view_of(grad_output), image = view_of(input);
  const Dims expected = transposed
                            ? dims_of(at::native::conv_input_size(input.sizes(), weight.sizes(), padding,
                                                                  output_padding, stride, dilation, groups))
                            : convolution.output_shape(image.sizes, dims_of(weight.sizes()));
  require(gradient.sizes == expected, "convolution: the gradient has the shape ", gradient.sizes, ", not ",
          expected);
  Stream& stream = stream_of(input);
  Tensor input_gradient, weight_gradient, bias_gradient;
  if (output_mask[0]) {
    input_gradient = new_tensor(input.sizes(), result_options(input, weight));
    const View result = view_of(input_gradient), filters = view_of(weight);
    transposed ? convolution.forward(stream, result, gradient, filters, std::nullopt)
               : convolution.backward_input(stream, result, gradient, filters, std::nullopt);
  }
  if (output_mask[1]) {
    weight_gradient =
        new_tensor(weight.sizes(), weight.options().memory_format(weight.suggest_memory_format()));
    convolution.backward_weight(stream, view_of(weight_gradient), transposed ? image : gradient,
                                transposed ? gradient : image);
  }
  if (output_mask[2]) {
    bias_gradient = new_tensor({grad_output.size(1)}, grad_output.options());
    ops::reduce(stream, ops::reduction("sum"), gradient, ~ops::DimSet{0b10}, {view_of(bias_gradient)},
                gradient.dtype);
  }
  return {input_gradient, weight_gradient, bias_gradient};
}

}  // namespace
}  // namespace rekindle::adapter
