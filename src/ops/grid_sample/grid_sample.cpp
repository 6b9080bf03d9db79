#include "ops/grid_sample/grid_sample.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

enum class Pass { forward, grid_backward, input_backward };

// Channels that share the work of locating a point.
constexpr int64_t channel_run = 8;

// `images` has the input's shape and `samples` the output's. A thread takes a run of channels, at one point
// or at all.
void run(Stream& stream, const GridSample& sample, Pass pass, const View& images, const View& samples,
         const View& grid_gradient, int64_t channels, bool all_points) {
  const View& grid = sample.grid;
  if (!is_floating(grid.dtype))
    fail(ErrorKind::unsupported, "\"grid_sampler\" not implemented for '", grid.dtype, "'");
  const int rank = images.rank() - 2;
  Walk points(Dims(samples.sizes.begin() + 2, samples.sizes.end()));
  points.add({samples.strides.begin() + 2, samples.strides.end()})
      .add({grid.strides.begin() + 1, grid.strides.end() - 1})
      .coalesce();
  if (points.count() == 0) return;
  Walk threads({images.sizes[0], std::max<int64_t>(ceil_div(images.sizes[1], channels), 1),
                all_points ? 1 : points.count()});
  threads.add_coordinate(0).add_coordinate(1).add_coordinate(2);

  using Filter = GridSample::Filter;
  Launch launch(stream, "ops/grid_sample/grid_sample.kernel",
                pass == Pass::forward ? "grid_sample" : "grid_sample_backward");
  launch.define("PASS", static_cast<int>(pass))
      .define("RANK", rank)
      .type("T", computed_as(grid.dtype))
      .type("Real", computed_as(grid.dtype));
  launch.define("TAPS", sample.filter == Filter::nearest ? 1 : sample.filter == Filter::linear ? 2 : 4);
  launch.output("images", images)
      .output("samples", samples)
      .input("grid", grid)
      .output("grid_gradient", grid_gradient);
  launch.indices("sizes", images.sizes)
      .indices("strides", images.strides)
      .indices("sample_strides", samples.strides);
  launch.indices("grid_strides", {grid.strides[0], grid.strides.back()})
      .walk("points", points)
      .walk("threads", threads);
  launch.flag("clips", sample.outside != GridSample::Outside::zeros)
      .flag("reflects", sample.outside == GridSample::Outside::reflection);
  launch.flag("align_corners", sample.align_corners)
      .flag("all_points", all_points)
      .index("point_count", points.count());
  launch.index("channels", channels).index("count", threads.count()).run_threads(threads.count());
}

}  // namespace

void GridSample::forward(Stream& stream, const View& output) const {
  run(stream, *this, Pass::forward, input, output, grid, channel_run, false);
}

void GridSample::grid_backward(Stream& stream, const View& grid_gradient, const View& gradient) const {
  run(stream, *this, Pass::grid_backward, input, gradient, grid_gradient,
      std::max<int64_t>(input.sizes[1], 1), false);
}

void GridSample::input_backward(Stream& stream, const View& input_gradient, const View& gradient,
                                bool in_order) const {
  const bool serial = in_order || input.dtype == Dtype::f64;  // the dialect has no atomics of 64 bits
  run(stream, *this, Pass::input_backward, input_gradient, gradient, grid, serial ? 1 : channel_run, serial);
}

}  // namespace rekindle::ops
