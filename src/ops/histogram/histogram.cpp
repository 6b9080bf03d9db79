#include "ops/histogram/histogram.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {

void histogram(Stream& stream, const View& counts, const View& input, std::optional<Interval> range) {
  if (range ? !is_floating(input.dtype) : !is_integer(input.dtype)) {
    fail(ErrorKind::unsupported, "\"histogram\" not implemented for '", input.dtype, "'");
  }
  require(counts.rank() == 1, "histogram: the counts must have one dimension, not the shape ", counts.sizes);
  require(input.count() <= UINT32_MAX, "histogram: cannot count more than ", UINT32_MAX, " elements");
  const Scratch tallies(stream, Dtype::u32, counts.sizes);
  fill(stream, tallies, 0);
  Walk walk(input.sizes);
  walk.add(input.strides).sort().coalesce();
  const int64_t filling = int64_t{8} * stream.device().capabilities().compute_units;
  const int64_t groups = std::min(ceil_div(walk.count(), int64_t{16} * default_group_size), filling);

  Launch launch(stream, "ops/histogram/histogram.kernel", "histogram");
  launch.type("T", input.dtype).input("input", input).output("tallies", tallies).walk("elements", walk);
  if (range) launch.scalar("low", input.dtype, range->low).scalar("high", input.dtype, range->high);
  launch.index("count", walk.count())
      .index("bins", counts.count())
      .index("threads", groups * default_group_size)
      .run({groups});
  copy(stream, counts, tallies);
}

}  // namespace rekindle::ops
