// Convolution as implicit GEMMs, which serves every shape and dtype.
#include <numeric>

#include "base/integers.h"
#include "ops/convolution/methods.h"
#include "ops/copy/copy.h"
#include "ops/matmul/contraction.h"

namespace rekindle::ops {
namespace {

// An axis that moves `step` pixels along dimension `dim` of the image, which is operand b.
Axis sliding(int64_t size, const View& image, int dim, int64_t step) {
  Axis axis{size, 0, step * image.strides[2 + dim]};
  axis.steps[dim] = step;
  return axis;
}

void open_window(Contraction& job, int dim, int64_t origin) {
  job.window.rank = dim + 1;
  job.window.origins[dim] = origin;
  job.window.extents[dim] = job.b.sizes[2 + dim];
  job.b_start += origin * job.b.strides[2 + dim];
}

// The part that the forward pass and the input gradient share: weights times an image give an image.
// `produced` is the dimension of the weights that counts the channels of `out`.
Contraction filter_image(const View& out, const View& image, const View& weight, int produced, int64_t groups,
                         const std::optional<View>& bias) {
  const int64_t made = out.sizes[1] / groups, read = image.sizes[1] / groups;
  const int64_t bias_stride = bias ? bias->strides[0] : 0;
  Contraction job;
  job.a = weight;
  job.b = image;
  job.out = out;
  job.addend = bias;
  job.batch = {groups, weight.sizes[0] / groups * weight.strides[0], read * image.strides[1],
               made * out.strides[1], made * bias_stride};
  job.rows = {{made, weight.strides[produced], 0, out.strides[1], bias_stride}};
  job.columns = {{out.sizes[0], 0, image.strides[0], out.strides[0]}};
  job.depth = {{read, weight.strides[1 - produced], image.strides[1]}};
  return job;
}

void forward(Stream& stream, const Convolution& convolution, const View& output, const View& input,
             const View& weight, const std::optional<View>& bias, Epilogue* epilogue) {
  const auto& [stride, padding, dilation, groups] = convolution;
  Contraction job = filter_image(output, input, weight, 0, groups, bias);
  job.epilogue = epilogue;
  for (int d = 0; d < stride.size(); ++d) {
    job.columns.push_back(sliding(output.sizes[2 + d], input, d, stride[d]));
    job.columns.back().out = output.strides[2 + d];
    job.depth.push_back(sliding(weight.sizes[2 + d], input, d, dilation[d]));
    job.depth.back().a = weight.strides[2 + d];
    open_window(job, d, -padding[d]);
  }
  contract(stream, job);
}

// Where no two windows meet and none reaches into the padding, each pixel has one tap: one product serves
// all.
bool has_separate_windows(const Convolution& convolution, const View& weight) {
  for (int d = 0; d < convolution.stride.size(); ++d) {
    if (convolution.padding[d] > 0 ||
        (weight.sizes[2 + d] - 1) * convolution.dilation[d] >= convolution.stride[d])
      return false;
  }
  return true;
}

void spread_to_windows(Stream& stream, const Convolution& convolution, const View& image, const View& sources,
                       const View& weight, const std::optional<View>& bias) {
  Contraction job = filter_image(image, sources, weight, 1, convolution.groups, bias);
  for (int d = 2; d < image.rank(); ++d) {
    job.rows.push_back(
        {weight.sizes[d], weight.strides[d], 0, convolution.dilation[d - 2] * image.strides[d]});
    job.columns.push_back(
        {sources.sizes[d], 0, sources.strides[d], convolution.stride[d - 2] * image.strides[d]});
  }
  contract(stream, job);
}

// Input pixels with the same remainders by the strides meet the same taps. Each such phase is a dense
// convolution with a part of the weights, so no work is spent on the zeros between strided outputs.
void backward_input(Stream& stream, const Convolution& convolution, const View& input_gradient,
                    const View& output_gradient, const View& weight, const std::optional<View>& bias) {
  const auto& [stride, padding, dilation, groups] = convolution;
  Dims phases;
  for (int d = 0; d < stride.size(); ++d) phases.push_back(std::min(stride[d], input_gradient.sizes[2 + d]));
  // Where strides skip pixels, one fill serves all the phases that meet no tap.
  const bool separate = has_separate_windows(convolution, weight);
  bool skips = false;
  for (int d = 0; d < stride.size(); ++d) {
    skips = skips || weight.sizes[2 + d] < stride[d] || std::gcd(stride[d], dilation[d]) > 1 ||
            (separate && input_gradient.sizes[2 + d] > output_gradient.sizes[2 + d] * stride[d]);
  }
  if (skips && bias) {
    View shifts = *bias;
    while (shifts.rank() < input_gradient.rank() - 1) shifts = shifts.unsqueezed(1);
    copy(stream, input_gradient, shifts);
  } else if (skips) {
    fill(stream, input_gradient, 0);
  }
  if (separate) return spread_to_windows(stream, convolution, input_gradient, output_gradient, weight, bias);
  for (int64_t phase = 0; phase < product(phases); ++phase) {
    Contraction job = filter_image(input_gradient, output_gradient, weight, 1, groups, bias);
    int64_t rest = phase;
    for (int d = 0; d < stride.size(); ++d) {
      const int64_t remainder = rest % phases[d], taps = weight.sizes[2 + d];
      rest /= phases[d];
      const int64_t common = std::gcd(stride[d], dilation[d]), tap_period = stride[d] / common;
      int64_t first_tap = 0;
      while (first_tap < taps && (remainder + padding[d] - first_tap * dilation[d]) % stride[d] != 0)
        ++first_tap;

      job.out = job.out.shifted(remainder * input_gradient.strides[2 + d]);
      job.columns.push_back(
          sliding(ceil_div(input_gradient.sizes[2 + d] - remainder, stride[d]), output_gradient, d, 1));
      job.columns.back().out = stride[d] * input_gradient.strides[2 + d];
      job.a_start += first_tap * weight.strides[2 + d];
      job.depth.push_back(
          sliding(ceil_div(taps - first_tap, tap_period), output_gradient, d, -dilation[d] / common));
      job.depth.back().a = tap_period * weight.strides[2 + d];
      open_window(job, d, (remainder + padding[d] - first_tap * dilation[d]) / stride[d]);
    }
    const auto is_empty = [](const Axis& axis) { return axis.size == 0; };
    if (!skips || std::none_of(job.depth.begin(), job.depth.end(), is_empty)) contract(stream, job);
  }
}

void backward_weight(Stream& stream, const Convolution& convolution, const View& weight_gradient,
                     const View& output_gradient, const View& input) {
  const auto& [stride, padding, dilation, groups] = convolution;
  const int64_t made = weight_gradient.sizes[0] / groups, read = weight_gradient.sizes[1];
  Contraction job;
  job.a = output_gradient;
  job.b = input;
  job.out = weight_gradient;
  job.batch = {groups, made * output_gradient.strides[1], read * input.strides[1],
               made * weight_gradient.strides[0]};
  job.rows = {{made, output_gradient.strides[1], 0, weight_gradient.strides[0]}};
  job.columns = {{read, 0, input.strides[1], weight_gradient.strides[1]}};
  job.depth = {{input.sizes[0], output_gradient.strides[0], input.strides[0]}};
  for (int d = 0; d < stride.size(); ++d) {
    job.columns.push_back(sliding(weight_gradient.sizes[2 + d], input, d, dilation[d]));
    job.columns.back().out = weight_gradient.strides[2 + d];
    job.depth.push_back(sliding(output_gradient.sizes[2 + d], input, d, stride[d]));
    job.depth.back().a = output_gradient.strides[2 + d];
    open_window(job, d, -padding[d]);
  }
  contract(stream, job);
}

}  // namespace

void convolve_implicitly(Stream& stream, const ConvolutionJob& job) {
  switch (job.pass) {
    case Pass::forward:
      return forward(stream, job.convolution, job.output, job.input, job.weight, job.bias, job.epilogue);
    case Pass::backward_input:
      return backward_input(stream, job.convolution, job.input, job.output, job.weight, job.bias);
    case Pass::backward_weight:
      return backward_weight(stream, job.convolution, job.weight, job.output, job.input);
  }
}

}  // namespace rekindle::ops
