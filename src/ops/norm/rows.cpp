#include "ops/norm/operands.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/norm/rows.kernel";
constexpr int held_quads = 4;

void run_rows(Launch& launch, const RowNormalization& norm, const View& written, const OptionalView& bias,
              const OptionalView& gradient) {
  const View& input = norm.input;
  const int64_t rows = input.sizes[0], length = input.sizes[1];
  const auto aligned = [](const OptionalView& view) { return !view || view->is_quad_aligned(); };
  const bool quads = length % 4 == 0 && input.strides[0] % 4 == 0 && input.is_quad_aligned() &&
                     written.is_quad_aligned() && aligned(norm.weight) && aligned(bias) && aligned(gradient);
  const int64_t row_quads = ceil_power_of_two(ceil_div(length, 4));
  const int64_t lanes =
      std::clamp<int64_t>(row_quads / held_quads, std::min<int64_t>(row_quads, 32), default_group_size);
  declare_parameters(declare_input(launch, input), norm.weight, bias, input.dtype).output("written", written);
  launch.define("BACKWARD", gradient.has_value())
      .define("HELD_QUADS", held_quads)
      .flag("centered", norm.mean.has_value());
  launch.output("means", or_empty(norm.mean, norm.inverse_deviation.dtype))
      .output("scales", norm.inverse_deviation);
  launch.index("rows", rows)
      .index("length", length)
      .index("row_stride", input.strides[0])
      .flag("quads", quads);
  launch.scalar("lane_bits", Dtype::i32, ceil_log2(lanes)).run_threads(rows * lanes);
}

}  // namespace

void RowNormalization::forward(Stream& stream, const View& output, const OptionalView& bias,
                               double epsilon) const {
  Launch launch(stream, kernel_file, "layer_norm");
  run_rows(launch.scalar("epsilon", input.dtype, epsilon), *this, output, bias, std::nullopt);
}

void RowNormalization::input_backward(Stream& stream, const View& input_gradient,
                                      const View& gradient) const {
  Launch launch(stream, kernel_file, "layer_norm_backward");
  run_rows(launch.input("gradient", gradient), *this, input_gradient, std::nullopt, gradient);
}

void RowNormalization::parameter_backward(Stream& stream, const View& weight_gradient,
                                          const View& bias_gradient, const View& gradient) const {
  const Statistics statistics{or_empty(mean, inverse_deviation.dtype), inverse_deviation, std::nullopt};
  Normalization{input, 0b01, 0b10, weight}.sum_gradient(stream, bias_gradient, weight_gradient, 0b10,
                                                        gradient, statistics);
}

}  // namespace rekindle::ops
