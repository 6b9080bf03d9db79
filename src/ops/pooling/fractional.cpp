#include "ops/pooling/fractional.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/pooling/fractional.kernel";

void run(Launch& launch, bool backward, const View& written, const View& read, const View& positions,
         const Dims& window) {
  if (!is_floating(read.dtype))
    fail(ErrorKind::unsupported, "\"fractional_max_pool\" not implemented for '", read.dtype, "'");
  const Dims &large = (backward ? written : read).sizes, &small = (backward ? read : written).sizes;
  require(positions.sizes == small && positions.dtype == Dtype::i64 && large[0] == small[0] &&
              large[1] == small[1],
          "fractional_max_pool: the shapes ", large, " and ", small,
          " do not suit each other or the indices");
  FixedVector<Scalar, 3> steps;
  for (int d = 0; d < 3; ++d) {
    require(window[d] > 0 && small[2 + d] + window[d] - 1 <= large[2 + d], "fractional_max_pool: the window ",
            window, " is too large for the input ", large);
    steps.push_back(static_cast<double>(large[2 + d] - window[d]) /
                    static_cast<double>(std::max<int64_t>(small[2 + d] - 1, 1)));
  }
  Walk walk(written.sizes);
  for (int d = 0; d < 5; ++d) walk.add_coordinate(d);
  launch.define("BACKWARD", backward)
      .type("T", read.dtype)
      .output("written", written)
      .input("read", read)
      .output("positions", positions);
  launch.indices("large", large)
      .indices("small", small)
      .indices("window", window)
      .indices("strides", read.strides)
      .scalars("steps", read.dtype, steps.begin(), 3);
  launch.walk("elements", walk.add(written.strides)).index("count", walk.count()).run_threads(walk.count());
}

}  // namespace

void fractional_max_pool(Stream& stream, const View& output, const View& positions, const View& input,
                         const Dims& window, const View& samples) {
  Launch launch(stream, kernel_file, "fractional_max_pool");
  run(launch.input("samples", samples).indices("sample_strides", samples.strides), false, output, input,
      positions, window);
}

void fractional_max_pool_backward(Stream& stream, const View& input_gradient, const View& gradient,
                                  const View& positions, const Dims& window) {
  Launch launch(stream, kernel_file, "fractional_max_pool_backward");
  run(launch, true, input_gradient, gradient, positions, window);
}

}  // namespace rekindle::ops
