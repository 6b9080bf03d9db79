// Linear quantization, and the operators on its bytes.
#include "onnx/ops/integer_products.h"
#include "onnx/ops/windows.h"

namespace rekindle::onnx {
namespace {

Tensor quantize_steps(const Tensor& steps, const Tensor& zero, Dtype dtype) {
  const Tensor level = plus(pointwise("round", {steps}), zero);
  return cast(pointwise("clamp", {level, extreme(dtype, false), extreme(dtype, true)}), dtype);
}

Tensor dequantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
  return cast(zero ? cast(x, Dtype::i32) - zero : x, Dtype::f32) * scale;
}

// A scale or zero point for the tensor, for each place along an axis, or for each block of them.
Tensor spread(const Call& call, const Tensor& parameter) {
  if (!parameter || parameter.count().is_always(1)) return along(parameter, 0, 1);
  const int axis = call[0].axis(call->integer("axis", 1));
  const int64_t block = call->integer("block_size", 0);
  return block == 0 ? along(parameter, axis, call[0].rank())
                    : take(parameter, axis, arange(call[0].size(axis)) / block);
}

Results quantize_linear(const Call& call) {
  return quantize_steps(cast(call[0], Dtype::f32) / spread(call, call[1]), spread(call, call[2]),
                        call.result_dtype());
}

Results dequantize_linear(const Call& call) {
  return cast(dequantize(call[0], spread(call, call[1]), spread(call, call[2])), call.result_dtype());
}

// The bytes, the scale and the zero point.
Tensors quantize_to_range(const Tensor& x) {
  const Integers all = axes_between(0, x.rank());
  const Tensor low = pointwise("minimum", {reduce("min", x, all), 0}),
               high = pointwise("maximum", {reduce("max", x, all), 0});
  const Tensor scale = where(equal(low, high), 1, (high - low) / 255),
               zero = quantize_steps(0 - low / scale, {}, Dtype::u8);
  return {quantize_steps(x / scale, zero, Dtype::u8), scale, zero};
}

// The inputs from `place` on are bytes, their scale and their zero point.
Tensor real_input(const Call& call, size_t place) {
  return dequantize(call[place], call[place + 1], call[place + 2]);
}

// Those from `place` on are the result's scale and zero point.
Tensor quantized_result(const Call& call, size_t place, const Tensor& result) {
  return quantize_steps(result / call[place], call[place + 1], call.result_dtype());
}

Tensor requantize(const Call& call, size_t place, const Tensor& sums, const Tensor& scale) {
  return quantize_steps(cast(sums, Dtype::f32) * (scale / call[place]), call[place + 1], call.result_dtype());
}

Tensor by_row(const Tensor& scale) {
  return scale.rank() == 1 && !scale.count().is_always(1) ? unsqueeze(scale, 1) : scale;
}

Results quantized_matmul(const Call& call) {
  return requantize(call, 6, integer_product(call[0], call[2], call[3], call[5]),
                    widened(by_row(call[1])) * call[4]);
}

Results quantized_gemm(const Call& call) {
  const Tensor a = call->flag("transA") ? transpose(call[0]) : call[0],
               b = call->flag("transB") ? transpose(call[3]) : call[3];
  const Tensor sums = plus(integer_product(a, call[2], b, call[5]), call[6]),
               scale = call[1] * call[4] * call->real("alpha", 1);
  return call[7] ? requantize(call, 7, sums, scale) : cast(sums, Dtype::f32) * scale;
}

Results quantized_convolution(const Call& call) {
  const auto by_filter = [&](const Tensor& vector) { return along(vector, 1, call[0].rank()); };
  const Tensor sums = integer_convolution(call.node, call[0], call[2], call[3], call[5]);
  return requantize(call, 6, plus(sums, by_filter(call[8])), call[1] * by_filter(call[4]));
}

Results product_to_float(const Call& call) {
  const Tensor sums = cast(integer_product(call[0], call[4], call[1], call[5]), Dtype::f32);
  return cast(plus(sums * (widened(call[2]) * call[3]), call[6]), call.result_dtype());
}

Results quantize_and_multiply(const Call& call) {
  const Tensors a = quantize_to_range(call[0]);
  return plus(cast(integer_product(a[0], a[2], call[1], call[3]), Dtype::f32) * (a[1] * call[2]), call[4]);
}

Results quantized_pool(const Call& call) {
  const bool channels_last = call->flag("channels_last");
  const Tensor given = real_input(call, 0), image = channels_last ? move_axis(given, -1, 1) : given;
  const Tensor pooled = call->has("kernel_shape")
                            ? average_pool(call.node, image)
                            : reduce("mean", image, axes_between(2, image.rank()), true);
  return quantized_result(call, 3, channels_last ? move_axis(pooled, 1, -1) : pooled);
}

Results quantized_concatenation(const Call& call) {
  Tensors parts;
  for (size_t place = 2; place < call.inputs.size(); place += 3)
    parts.push_back(quantized_result(call, 0, real_input(call, place)));
  return concatenate(parts, call->integer("axis"));
}

#define LINEAR "axis block_size output_dtype"

// clang-format off
const MappingTable quantized{
    {"QuantizeLinear", LINEAR " saturate precision", quantize_linear, [](const Node& node) {
       return node.integer("precision", 0) > 1 || node.outputs[0].dtype == Dtype::i32 ? "its precision" : nullptr; }},
    {"DequantizeLinear", LINEAR, dequantize_linear},
    {"com.microsoft.QuantizeLinear", "axis", quantize_linear},
    {"com.microsoft.DequantizeLinear", "axis", dequantize_linear},
    {"DynamicQuantizeLinear", "", [](const Call& call) { return quantize_to_range(call[0]); }},
    {"MatMulInteger", "", [](const Call& call) { return integer_product(call[0], call[2], call[1], call[3]); }},
    {"ConvInteger", CONVOLUTION_ATTRIBUTES, [](const Call& call) { return integer_convolution(call.node, call[0], call[2], call[1], call[3]); }, objection_to_windows},
    {"QLinearMatMul", "", quantized_matmul},
    {"QLinearConv", CONVOLUTION_ATTRIBUTES, quantized_convolution, objection_to_windows},
    {"com.microsoft.QGemm", "alpha transA transB", quantized_gemm},
    {"com.microsoft.MatMulIntegerToFloat", "", product_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", "", quantize_and_multiply},
    {"com.microsoft.QLinearAdd", "", [](const Call& call) { return quantized_result(call, 6, real_input(call, 0) + real_input(call, 3)); }},
    {"com.microsoft.QLinearMul", "", [](const Call& call) { return quantized_result(call, 6, real_input(call, 0) * real_input(call, 3)); }},
    {"com.microsoft.QLinearSigmoid", "", [](const Call& call) { return quantized_result(call, 3, pointwise("sigmoid", {real_input(call, 0)})); }},
    {"com.microsoft.QLinearLeakyRelu", "alpha", [](const Call& call) {
       return quantized_result(call, 3, pointwise("leaky_relu", {real_input(call, 0)}, {call->real("alpha", 0.01F)})); }},
    {"com.microsoft.QLinearGlobalAveragePool", "channels_last", quantized_pool},
    {"com.microsoft.QLinearAveragePool", "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", quantized_pool, objection_to_windows},
    {"com.microsoft.QLinearConcat", "axis", quantized_concatenation},
};
// clang-format on

}  // namespace
}  // namespace rekindle::onnx
