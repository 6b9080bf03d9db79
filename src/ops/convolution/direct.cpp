// Direct convolution in one and two dimensions, for depthwise filters and other small groups, which would
// leave a GEMM's tiles nearly empty.
#include "ops/convolution/methods.h"
#include "ops/reduce/reduce.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t strip_rows = 8, most_held = 64;

ConvolutionJob in_two_dimensions(ConvolutionJob job) {
  if (job.input.rank() == 4) return job;
  for (View* view : {&job.input, &job.weight, &job.output}) *view = view->unsqueezed(2);
  job.convolution.stride.insert(0, 1);
  job.convolution.padding.insert(0, 0);
  job.convolution.dilation.insert(0, 1);
  return job;
}

bool is_small(const View& weight) { return weight.sizes[2] * weight.sizes[3] <= most_held; }

// For strips.kernel. The strips lie in `strips`, and the taps read `image`. Returns the rows of a strip.
int64_t declare_strips(Launch& launch, const ConvolutionJob& job, const View& strips, const View& image) {
  const auto& [stride, padding, dilation, groups] = job.convolution;
  const bool backward = job.pass == Pass::backward_input;
  const int64_t rows = round_up(strips.sizes[2] > 2 ? strip_rows : 1, backward ? stride[0] : 1);
  launch.type("T", computed_as(image.dtype)).define("BACKWARD", backward).define("ROWS", rows);
  launch.define("TAPS_Y", job.weight.sizes[2]).index("taps_x", job.weight.sizes[3]);
  launch.define("FIXED_TAPS_X", is_small(job.weight) ? job.weight.sizes[3] : 0);
  launch.define("STRIDE_Y", stride[0]).define("STRIDE_X", stride[1]);
  launch.define("DILATION_Y", dilation[0]).define("DILATION_X", dilation[1]).indices("padding", padding);
  launch.read_only("image", image).indices("extents", {image.sizes[2], image.sizes[3]});
  launch.indices("strides", {image.strides[2], image.strides[3]});
  launch.index("height", strips.sizes[2]).index("row_stride", strips.strides[2]).group_size(128);
  launch.work(4 * job.multiply_adds());  // each takes a load too
  return rows;
}

void filter_image(Stream& stream, const ConvolutionJob& job) {
  const bool backward = job.pass == Pass::backward_input;
  const View &out = job.written(), &image = backward ? job.output : job.input, &weight = job.weight;
  const int64_t groups = job.convolution.groups, made = out.sizes[1] / groups, read = image.sizes[1] / groups;
  const int64_t made_step = weight.strides[backward ? 1 : 0], read_step = weight.strides[backward ? 0 : 1];
  const int64_t channels = made % 4 == 0 ? 4
                           : made == 3   ? 3
                                         : 1,
                bias_step = job.bias ? job.bias->strides[0] : 0;

  Launch launch(stream, "ops/convolution/direct.kernel", "direct_convolution");
  const int64_t rows = declare_strips(launch, job, out, image);
  const int64_t lead = backward ? job.convolution.padding[0] % job.convolution.stride[0] : 0;
  const int64_t skipped = backward && job.convolution.dilation[1] == 1 ? job.convolution.stride[1] : 1;
  Walk strips({out.sizes[0], groups, made / channels, ceil_div(out.sizes[2] + lead, rows), out.sizes[3]});
  strips.add({out.strides[0], made * out.strides[1], channels * out.strides[1], rows * out.strides[2],
              out.strides[3]});
  strips.add({image.strides[0], read * image.strides[1], 0, 0, 0});
  strips.add({0, weight.sizes[0] / groups * weight.strides[0], channels * made_step, 0, 0});
  strips.add({0, made * bias_step, channels * bias_step, 0, 0}).add_coordinate(3).add_coordinate(4);
  launch.define("CHANNELS", channels).walk("strips", strips.sort().coalesce(), 5);
  launch.define("IS_DEEP", read >= 32 && rows * weight.sizes[2] * ceil_div(weight.sizes[3], skipped) <= 8);
  launch.output("written", out).read_only("weight", weight);
  launch.input("bias", job.bias.value_or(weight)).flag("has_bias", job.bias.has_value());
  launch.indices("channel_steps", {out.strides[1], made_step, bias_step});
  launch.indices("read_steps", {image.strides[1], read_step});
  launch.indices("tap_strides", {weight.strides[2], weight.strides[3]});
  launch.index("read", read).index("count", strips.count()).run_threads(strips.count());
}

void weigh_gradient(Stream& stream, const ConvolutionJob& job) {
  const View &gradient = job.output, &image = job.input;
  const Dims& shape = job.weight.sizes;
  const int64_t groups = job.convolution.groups, made = shape[0] / groups, read = shape[1];
  const int64_t filters = shape[0] * read, taps = shape[2] * shape[3];

  Launch launch(stream, "ops/convolution/direct_weight.kernel", "direct_weight_gradient");
  const int64_t rows = declare_strips(launch, job, gradient, image);
  Walk strips({gradient.sizes[0], ceil_div(gradient.sizes[2], rows), gradient.sizes[3]});
  strips.add({gradient.strides[0], rows * gradient.strides[2], gradient.strides[3]});
  strips.add({image.strides[0], 0, 0}).add_coordinate(1).add_coordinate(2);

  // Enough lanes to fill the device and to keep serial sums short, and few enough that their sums stay small.
  const int64_t to_fill = stream.device().capabilities().compute_units * std::max<int64_t>(16384 / taps, 512);
  const int64_t lanes =
      round_up(std::max(std::min(to_fill / filters, strips.count() / 4), ceil_div(strips.count(), 1024)), 32);
  const int lane_dim = image.strides[1] == 1 ? 0 : 3;  // neighbouring threads read neighbouring elements
  const auto with_lane = [&](Dims values, int64_t lane) {
    values.insert(lane_dim, lane);
    return values;
  };
  Walk threads(with_lane({groups, made, read}, lanes));
  threads.add(with_lane({made * gradient.strides[1], gradient.strides[1], 0}, 0));
  threads.add(with_lane({read * image.strides[1], 0, image.strides[1]}, 0)).add_coordinate(lane_dim);

  const int64_t count = threads.count(), filter_step = lane_dim == 0 ? 1 : lanes;
  const Scratch parts(stream, computed_as(image.dtype), {taps, count});
  launch.read_only("gradient", gradient).output("parts", parts);
  launch.walk("threads", threads, 4).walk("strips", strips, 3).index("strip_count", strips.count());
  launch.index("lanes", lanes)
      .index("count", count)
      .run({ceil_div(count, 128), is_small(job.weight) ? 1 : shape[3]});

  const View terms{parts.address,
                   parts.dtype,
                   {lanes, shape[0], read, shape[2], shape[3]},
                   {lane_dim == 0 ? filters : 1, read * filter_step, filter_step, shape[3] * count, count}};
  static const Reduction& sum = reduction("sum");
  reduce(stream, sum, terms, 1, {job.weight}, parts.dtype);
}

}  // namespace

bool direct_can_serve(const ConvolutionJob& job) {
  if (!is_floating(job.input.dtype) || job.input.rank() > 4 || job.weight.sizes.back() > 1024) return false;
  if (job.input.rank() == 3) return true;
  const Convolution& convolution = job.convolution;
  const int64_t span =
      (strip_rows - 1) * convolution.stride[0] + (job.weight.sizes[2] - 1) * convolution.dilation[0] + 1;
  return span <= most_held;
}

void convolve_directly(Stream& stream, const ConvolutionJob& job) {
  (job.pass == Pass::backward_weight ? weigh_gradient : filter_image)(stream, in_two_dimensions(job));
}

}  // namespace rekindle::ops
