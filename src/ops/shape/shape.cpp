#include "ops/shape/shape.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"

namespace rekindle::ops {

View reversed(const View& view, int dim) {
  if (view.count() == 0) return view;
  View result = view.shifted((view.sizes[dim] - 1) * view.strides[dim]);
  result.strides[dim] = -view.strides[dim];
  return result;
}

void keep_triangle(Stream& stream, const View& out, const View& in, Triangle triangle, int64_t diagonal) {
  const int row = out.rank() - 2, column = row + 1;
  const int64_t outwards = triangle == Triangle::lower ? 1 : -1;
  Dims distance = Dims::filled(out.rank(), 0);  // from the main diagonal, away from the triangle
  distance[row] = -outwards;
  distance[column] = outwards;
  Walk walk(out.sizes);
  walk.add(out.strides).add(in.strides).add(distance).sort().coalesce();
  Launch launch(stream, "ops/shape/triangle.kernel", "keep_triangle");
  launch.output("out", as_bits(out))
      .input("in", as_bits(in))
      .walk("elements", walk)
      .index("count", walk.count());
  launch.index("farthest", outwards * std::clamp(diagonal, -out.sizes[row], out.sizes[column]));
  launch.run_threads(walk.count());
}

}  // namespace rekindle::ops
