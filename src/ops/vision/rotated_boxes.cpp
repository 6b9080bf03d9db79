#include "ops/vision/rotated_boxes.h"

#include "runtime/launch.h"

namespace rekindle::ops {

void rotated_overlaps(Stream& stream, const View& out, const View& first, const View& second) {
  if (!is_floating(first.dtype))
    fail(ErrorKind::unsupported, "\"box_iou_rotated\" not implemented for '", first.dtype, "'");
  Launch launch(stream, "ops/vision/rotated_boxes.kernel", "rotated_overlaps");
  launch.type("T", first.dtype).output("out", out).read_only("first", first).read_only("second", second);
  launch.index("columns", second.sizes[0]).index("count", out.count()).run_threads(out.count());
}

}  // namespace rekindle::ops
