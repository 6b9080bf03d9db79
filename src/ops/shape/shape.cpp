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

bool join_small_parts(Stream& stream, const View& out, const std::vector<View>& parts, int dim) {
  constexpr std::array<const char*, 12> names{"part0", "part1", "part2", "part3", "part4",  "part5",
                                              "part6", "part7", "part8", "part9", "part10", "part11"};
  constexpr int coordinates = 4;
  constexpr int64_t most_threads_of_a_part = 1 << 21;  // a longer copy hides the cost of its launch
  if (parts.size() < 3 || out.rank() > coordinates) return false;
  Dims shape = out.sizes;
  shape[dim] = 0;
  for (const View& part : parts) shape[dim] = std::max(shape[dim], part.sizes[dim]);
  if (product(shape) > most_threads_of_a_part) return false;

  Walk walk(shape);
  walk.add(out.strides);
  const auto turned = [&](int d) { return (dim + d) % out.rank(); };
  for (int d = 0; d < coordinates; ++d)
    d < out.rank() ? walk.add_coordinate(turned(d)) : walk.add(Dims::filled(out.rank(), 0));
  walk.sort().coalesce();
  int64_t start = 0;
  for (size_t first = 0; first < parts.size(); first += names.size()) {
    const size_t count = std::min(parts.size() - first, names.size());
    Launch launch(stream, "ops/shape/join.kernel", "join");
    FixedVector<int64_t, names.size() * (2 + coordinates)> table;
    for (size_t i = 0; i < names.size(); ++i) {
      const View& part = parts[first + std::min(i, count - 1)];
      launch.input(names[i], as_bits(part));
      table.push_back(part.sizes[dim]);
      table.push_back(start * out.strides[dim]);
      for (int d = 0; d < coordinates; ++d) table.push_back(d < out.rank() ? part.strides[turned(d)] : 0);
      if (i < count) start += part.sizes[dim];
    }
    launch.output("out", as_bits(out)).indices("table", table.begin(), table.size()).walk("elements", walk);
    launch.index("count", walk.count())
        .run({ceil_div(walk.count(), default_group_size), static_cast<int64_t>(count)});
  }
  return true;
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
