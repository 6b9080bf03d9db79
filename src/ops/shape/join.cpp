// Joins many small tensors with few launches.
#include <utility>

#include "ops/copy/copy.h"
#include "ops/shape/shape.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr int coordinates = 4;

// Makes `dim` count quads of the run that it forms with the dimensions that lie within it in `out`.
// False if the view has no such run.
bool fold_to_quads(View& view, const View& out, int dim) {
  int64_t inner = 1;
  for (int d = 0; d < out.rank(); ++d) {
    if (view.sizes[d] == 1) continue;
    const bool is_in_run = out.strides[d] <= out.strides[dim];
    if (is_in_run ? view.strides[d] != out.strides[d] : view.strides[d] % 4 != 0) return false;
    if (is_in_run && d != dim) inner *= std::exchange(view.sizes[d], 1);
  }
  if (inner != out.strides[dim] || view.sizes[dim] * inner % 4 != 0 || !view.is_quad_aligned()) return false;
  view.sizes[dim] = view.sizes[dim] * inner / 4;
  view.strides[dim] = 4;
  return true;
}

bool join(Stream& stream, const View& out, const std::vector<View>& parts, int dim, bool by_quads) {
  constexpr std::array<const char*, 12> names{"part0", "part1", "part2", "part3", "part4",  "part5",
                                              "part6", "part7", "part8", "part9", "part10", "part11"};
  constexpr int64_t most_threads_of_a_part = 1 << 21;  // a longer copy hides the cost of its launch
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
    launch.define("BY_QUADS", by_quads);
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

}  // namespace

bool join_small_parts(Stream& stream, const View& out, const std::vector<View>& parts, int dim) {
  if (parts.size() < 3 || out.rank() > coordinates) return false;
  View whole = out;
  std::vector<View> quads = parts;
  const auto fold = [&](View& view) { return fold_to_quads(view, out, dim); };
  if (fold(whole) && std::all_of(quads.begin(), quads.end(), fold))
    return join(stream, whole, quads, dim, true);
  return join(stream, out, parts, dim, false);
}

}  // namespace rekindle::ops
