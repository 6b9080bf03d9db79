#include "ops/pooling/pooling.h"

#include "ops/copy/copy.h"
#include "ops/index/places.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr int space = 3;  // kernels see three pooled dimensions, with leading ones of one element

Dims pooled_part(const Dims& values, int rank, int64_t filler) {
  Dims part = Dims::filled(space - rank, filler);
  if (values.size() < rank) return Dims::filled(space, filler);
  part.append(values.end() - rank, values.end());
  return part;
}

Dims leading_part(Dims strides, int rank) {
  std::fill(strides.end() - rank, strides.end(), 0);
  return strides;
}

// One thread for each element of `written`, which reads a window of `read`.
void launch_pooling(Stream& stream, const Pooling& pooling, bool backward, const View& written,
                    const View& read, const std::optional<View>& positions) {
  const int rank = pooling.rank;
  const View &large = backward ? written : read, &small = backward ? read : written;
  if (is_complex(read.dtype) || read.dtype == Dtype::b8)
    fail(ErrorKind::unsupported, "pooling is not implemented for '", read.dtype, "'");
  const Dims& position_strides = positions ? positions->strides : small.strides;
  Walk walk(written.sizes);
  walk.add(written.strides).add(leading_part(read.strides, rank));
  walk.add(backward ? leading_part(position_strides, rank) : position_strides);
  for (int d = written.rank() - rank; d < written.rank(); ++d) walk.add_coordinate(d);
  walk.sort().coalesce();

  Launch launch(stream, "ops/pooling/pooling.kernel", backward ? "pooling_backward" : "pooling");
  launch.define("RANK", rank)
      .define("BACKWARD", backward)
      .define("ADAPTIVE", pooling.adaptive)
      .define("MAXIMUM", positions.has_value());
  launch.type("T", read.dtype).output("written", written).input("read", read).walk("elements", walk);
  if (positions) launch.output("positions", *positions);
  launch.indices("large", pooled_part(large.sizes, rank, 1))
      .indices("small", pooled_part(small.sizes, rank, 1));
  launch.indices("read_strides", pooled_part(read.strides, rank, 0))
      .indices("position_strides", pooled_part(position_strides, rank, 0));
  launch.indices("window", pooled_part(pooling.window, rank, 1))
      .indices("stride", pooled_part(pooling.stride, rank, 1));
  launch.indices("padding", pooled_part(pooling.padding, rank, 0))
      .indices("dilation", pooled_part(pooling.dilation, rank, 1));
  launch.walk("strides", Walk(pooled_part(pooling.stride, rank, 1)), space);
  launch.index("divisor", pooling.divisor)
      .flag("count_padding", pooling.count_padding)
      .index("count", walk.count());
  // Adaptive windows multiply the two sizes, and the product must fit an index.
  int64_t reach = 0;
  for (int d = written.rank() - rank; d < written.rank() && pooling.adaptive; ++d)
    reach = std::max(reach, (large.sizes[d] + 1) * (small.sizes[d] + 1));
  launch.index("reach", reach).run_threads(walk.count());
}

const IndexRule position_rule("max_pool_backward", ErrorKind::runtime);

// Windows that share no element need no sums, and their few maxima are cheaper to place than to look for.
// An element of a volume may be in 27 windows, so there atomics add them up, as in torch.cuda.
bool scatter_maxima(Stream& stream, const Pooling& pooling, const View& large, const View& small,
                    const View& positions) {
  constexpr int64_t worth_two_launches = 1 << 19;
  if (pooling.adaptive || large.count() < worth_two_launches) return false;
  Places places{position_rule,
                {large.address, large.dtype, small.sizes, leading_part(large.strides, pooling.rank)},
                {{positions, 1, large.strides.back()}},
                std::nullopt};
  Places::Axis& pixels = places.axes[0];
  bool overlap = false;
  for (int i = pooling.rank - 1, d = large.rank() - 1; i >= 0; --i, --d) {
    if (pooling.dilation[i] != 1 || large.strides[d] != pixels.size * pixels.stride) return false;
    overlap = overlap || pooling.stride[i] < pooling.window[i];
    pixels.size *= large.sizes[d];
  }
  if (overlap && (pooling.rank < space || pooling.deterministic || large.dtype != Dtype::f32)) return false;
  fill(stream, large, 0);
  overlap ? scatter_sums_in_any_order(stream, places, small) : scatter(stream, places, small);
  return true;
}

}  // namespace

Dims Pooling::output_shape(const Dims& input, bool round_up) const {
  require(rank >= 1 && rank <= space && input.size() >= rank, "pooling: the input of shape ", input,
          " has too few dimensions");
  require(window.size() == rank && stride.size() == rank && padding.size() == rank && dilation.size() == rank,
          "pooling: window, stride, padding and dilation need ", rank, " values each");
  Dims shape = input;
  for (int d = 0; d < rank; ++d) {
    require(window[d] > 0 && stride[d] > 0 && dilation[d] > 0, "pooling: window ", window, ", stride ",
            stride, " and dilation ", dilation, " must be positive");
    require(padding[d] >= 0 && padding[d] <= window[d] / 2, "pooling: padding ", padding,
            " must be from 0 to half of the window ", window);
    int64_t& size = shape[input.size() - rank + d];
    const int64_t room =
        size + 2 * padding[d] - dilation[d] * (window[d] - 1) - 1 + (round_up ? stride[d] - 1 : 0);
    require(size > 0 && room >= 0, "pooling: the window ", window,
            " does not fit in the padded input of shape ", input);
    const int64_t steps = room / stride[d];
    size = round_up && steps * stride[d] >= size + padding[d] ? steps
                                                              : steps + 1;  // no window starts in the padding
  }
  return shape;
}

void Pooling::forward(Stream& stream, const View& output, const View& input,
                      const std::optional<View>& positions) const {
  launch_pooling(stream, *this, false, output, input, positions);
}

void Pooling::backward(Stream& stream, const View& input_gradient, const View& output_gradient,
                       const std::optional<View>& positions) const {
  if (positions && scatter_maxima(stream, *this, input_gradient, output_gradient, *positions)) return;
  launch_pooling(stream, *this, true, input_gradient, output_gradient, positions);
}

}  // namespace rekindle::ops
