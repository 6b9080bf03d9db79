// Convolution, pooling and interpolation.
#include "graph/operators/images.h"

#include <cmath>

#include "graph/layouts.h"
#include "ops/pooling/pooling.h"
#include "ops/resample/resample.h"

namespace rekindle::graph {
namespace {

// The result's type, of which only the last `rank` sizes may differ from the input's.
const TensorType& resized(Call& call, const View& input, int64_t rank) {
  const Dims& sizes = call.result().sizes;
  require(rank >= 1 && rank <= std::min(3, input.rank()) && sizes.size() == input.rank() &&
              std::equal(sizes.begin(), sizes.end() - rank, input.sizes.begin()) &&
              call.result().dtype == input.dtype,
          "it cannot make ", call.result(), " of ", input.dtype, " ", input.sizes);
  return call.result();
}

struct ConvolutionCall {
  explicit ConvolutionCall(Call& call) : job(convolution_of(call)), operands{call.input(0), call.input(1)} {
    require_alike_floats(operands[0], {operands[1], call.optional_input(2)});
    if (const std::optional<Tensor> bias = call.optional_input(2))
      operands.push_back(call.builder.contiguous(*bias));
  }

  void check_bias(const Dims& output) const {
    if (operands.size() < 3) return;
    require(operands[2].sizes == Dims{output[1]}, "a bias of shape ", operands[2].sizes, " does not suit ",
            output);
  }

  ops::Convolution job;
  Tensors operands;
};

Tensors convolution(Call& call) {
  ConvolutionCall parts(call);
  const ops::Convolution& job = parts.job;
  Tensor& image = parts.operands[0];
  const Dims shape = job.output_shape(image.sizes, parts.operands[1].sizes);
  call.builder.check_shape(shape);
  check_padded(call, image.sizes, job.padding);
  parts.check_bias(shape);
  const bool channels_last = call.network.channels_last && image.rank() == 4;
  if (channels_last && image.sizes[1] > 1 && image.strides[1] != 1)
    image = call.builder.copy(image, channels_last_strides(image.sizes));
  const Tensor output = call.output_in_any_order(
      {image.dtype, shape}, channels_last ? channels_last_strides(shape) : contiguous_strides(shape));
  call.builder.product(output, parts.operands,
                       [job](Stream& stream, const View& out, const Views& in, ops::Epilogue* epilogue) {
                         job.forward(stream, out, in[0], in[1], optional_at(in, 2), epilogue);
                       });
  return {output};
}

Tensors transposed_convolution(Call& call) {
  ConvolutionCall parts(call);
  const Tensor& image = parts.operands[0];
  const Dims& shape = call.result().sizes;
  require(parts.job.output_shape(shape, parts.operands[1].sizes) == image.sizes, "it cannot make ", shape,
          " of ", image.sizes);
  check_padded(call, shape, parts.job.padding);
  parts.check_bias(shape);
  const Tensor output = call.output({image.dtype, shape}, image);
  call.builder.routine({output}, parts.operands,
                       [job = parts.job](Stream& stream, const Views& out, const Views& in) {
                         job.backward_input(stream, out[0], in[0], in[1], optional_at(in, 2));
                       });
  return {output};
}

Tensors pool(Call& call, bool is_maximum) {
  const Tensor& input = call.input(0);
  require(is_floating(input.dtype) || (is_maximum && input.dtype != Dtype::b8), "it cannot take ",
          input.dtype);
  require_real(input.dtype);
  ops::Pooling job;
  job.adaptive = !call.has("window");
  const int64_t rank = job.adaptive ? call.integer("rank") : call.window("window").size();
  Dims shape = call.knows_shape || job.adaptive ? resized(call, input, rank).sizes : Dims();
  job.rank = static_cast<int>(rank);
  if (!job.adaptive) {
    job.window = call.window("window");
    job.stride = call.window("stride");
    job.padding = call.window("padding");
    job.dilation = is_maximum ? call.window("dilation") : Dims::filled(job.rank, 1);
    job.count_padding = call.flag("count_padding");
    job.divisor = call.has("divisor") ? call.integer("divisor") : 0;
    require(job.divisor >= -limits::elements && job.divisor <= limits::elements, "it cannot divide by ",
            job.divisor);
    shape = job.output_shape(input.sizes, call.flag("round_up"));
    check_padded(call, input.sizes, job.padding);
  }
  Tensors outputs{call.output({input.dtype, shape}, input)};
  if (is_maximum) outputs.push_back(call.output({Dtype::i64, shape}, input));
  call.builder.routine(outputs, {input}, [job](Stream& stream, const Views& out, const Views& in) {
    job.forward(stream, out[0], in[0], optional_at(out, 1));
  });
  return outputs;
}

Tensors interpolate(Call& call) {
  const Tensor& input = call.input(0);
  require(is_floating(input.dtype) || input.dtype == Dtype::u8, "it cannot take ", input.dtype);
  const auto mode = call.choice<ops::Interpolation::Mode>(
      "mode", {"nearest", "nearest_exact", "linear", "cubic", "antialiased_linear", "antialiased_cubic"});
  ops::Interpolation job{mode, call.flag("align_corners"), {}};
  const std::vector<Scalar> factors = call.numbers("factors");
  const TensorType& type = resized(call, input, static_cast<int64_t>(factors.size()));
  int d = input.rank() - static_cast<int>(factors.size());
  for (const Scalar& factor : factors) {
    const double size = static_cast<double>(input.sizes[d]) * factor.real();
    require(factor.is_zero() || (size >= 1 && std::abs(size - static_cast<double>(type.sizes[d])) <= 1),
            "the factor ", factor.real(), " cannot make ", type.sizes, " of ", input.sizes);
    job.factors.push_back(factor.is_zero() ? std::nullopt : std::optional(factor.real()));
    ++d;
  }
  const Tensor output = call.output(type, input);
  call.builder.routine({output}, {input}, [job](Stream& stream, const Views& out, const Views& in) {
    job.run(stream, ops::Pass::forward, out[0], in[0]);
  });
  return {output};
}

// clang-format off
const OperatorTable images{
    {"convolution", 2, 3, "stride padding dilation groups", "", convolution},
    {"transposed_convolution", 2, 3, "stride padding dilation groups", "", transposed_convolution},
    {"max_pool", 1, 1, "window stride padding round_up rank dilation", "", [](Call& call) { return pool(call, true); }},
    {"average_pool", 1, 1, "window stride padding round_up rank count_padding divisor", "", [](Call& call) { return pool(call, false); }},
    {"interpolate", 1, 1, "factors align_corners", "mode", interpolate},
};
// clang-format on

}  // namespace

ops::Convolution convolution_of(const Call& call) {
  const int64_t groups = call.integer("groups");
  require(groups <= limits::elements, "it cannot have ", groups, " groups");
  return {call.window("stride"), call.window("padding"), call.window("dilation"), groups};
}

void check_padded(const Call& call, Dims sizes, const Dims& padding) {
  for (int i = 0, d = sizes.size() - padding.size(); i < padding.size(); ++i, ++d) sizes[d] += 2 * padding[i];
  call.builder.check_shape(sizes);
}

}  // namespace rekindle::graph
