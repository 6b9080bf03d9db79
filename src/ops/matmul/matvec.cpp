#include "ops/matmul/matvec.h"

#include "ops/matmul/byte_dots.h"
#include "ops/reduce/reduce.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t most_vectors = 4, threads = default_group_size;

}  // namespace

bool suits_matvec(const Contraction& job) {
  if (job.packed != nullptr || job.rows.size() != 1 || job.columns.size() != 1 || job.depth.size() != 1)
    return false;
  const auto [few, many] = std::minmax(job.rows[0].size, job.columns[0].size);
  constexpr int64_t worth_a_kernel = 1 << 14;  // elements of the matrices
  return few <= most_vectors && job.batch.size * many * job.depth[0].size >= worth_a_kernel;
}

void matvec(Stream& stream, const Contraction& job) {
  const bool left = job.rows[0].size >= job.columns[0].size;  // which operand is the matrix
  const Axis &batch = job.batch, &depth = job.depth[0];
  const Axis &lines = left ? job.rows[0] : job.columns[0], &vectors = left ? job.columns[0] : job.rows[0];
  const auto wide = left ? &Axis::a : &Axis::b, narrow = left ? &Axis::b : &Axis::a;
  const View &matrix = left ? job.a : job.b, &factors = left ? job.b : job.a;
  const bool across = lines.size > 1 && (depth.size == 1 || lines.*wide < depth.*wide);
  const Axis &inner = across ? lines : depth, &outer = across ? depth : lines;
  const auto has_quads = [&](const View& view, int64_t Axis::*stride, const Axis& other) {
    const auto keeps = [&](const Axis& axis) { return axis.size == 1 || axis.*stride % 4 == 0; };
    return view.is_quad_aligned() && inner.*stride == 1 && inner.size % 4 == 0 && keeps(other) &&
           keeps(batch);
  };
  const bool quads = has_quads(matrix, wide, outer);

  const int64_t line_slots = ceil_power_of_two(ceil_div(lines.size, across ? 4 : 1));
  const int64_t useful_lanes = std::min(ceil_power_of_two(ceil_div(depth.size, across ? 4 : 16)), threads);
  const int64_t wanted = int64_t{6} * stream.device().capabilities().compute_units;
  // Adding up a line's lanes takes as long as reading a short share, so many lines get few lanes each.
  const int64_t lanes_to_fill = ceil_power_of_two(ceil_div(2 * wanted * threads, batch.size * lines.size));
  const int64_t lanes =
      std::min(across ? threads / std::min<int64_t>(line_slots, 32) : std::max<int64_t>(lanes_to_fill, 32),
               useful_lanes);
  const int64_t groups = ceil_div(lines.size, threads / lanes * (across ? 4 : 1));
  // Split to fill the device, and to keep a thread's serial sum short enough to stay accurate.
  const int64_t per_lane = depth.size / lanes;
  const int64_t to_fill = std::min(wanted / (groups * batch.size), per_lane / (across ? 8 : 32));
  const int64_t share =
      round_up(ceil_div(depth.size, std::clamp<int64_t>(std::max(to_fill, per_lane / 4096), 1, 4096)), 4);
  const int64_t splits = ceil_div(depth.size, share);

  const View result{job.out.address,
                    job.out.dtype,
                    {batch.size, lines.size, vectors.size},
                    {batch.out, lines.out, vectors.out}};
  const Dtype compute = job.sum_dtype();
  const Scratch parts(stream, compute, {splits > 1 ? splits : 0, batch.size, lines.size, vectors.size});
  const View out = splits > 1 ? View(parts) : result.unsqueezed(0);

  Launch launch(stream, "ops/matmul/matvec.kernel", "matvec");
  launch.type("T", compute).define("ACROSS", across).define("VECTORS", vectors.size > 1 ? most_vectors : 1);
  declare_byte_dots(launch, stream.device(), job);
  launch.read_only("matrix", matrix).indices("matrix_strides", {batch.*wide, lines.*wide, depth.*wide});
  launch.read_only("vectors_in", factors).flag("vector_quads", quads && has_quads(factors, narrow, vectors));
  launch.indices("vector_strides", {batch.*narrow, vectors.*narrow, depth.*narrow});
  launch.input("addend", job.addend.value_or(matrix)).flag("has_addend", job.addend.has_value());
  launch.indices("addend_strides", {batch.addend, lines.addend, vectors.addend});
  launch.output("out", out).indices("out_strides", out.strides);
  launch.index("lines", lines.size).index("vectors", vectors.size).index("depth", depth.size);
  launch.index("share", share).index("groups", groups).flag("quads", quads);
  launch.scalar("lane_bits", Dtype::i32, ceil_log2(lanes));
  launch.scalar("alpha", compute, job.alpha).scalar("beta", compute, job.beta);
  launch.run({batch.size * groups, splits});
  static const Reduction& sum = reduction("sum");
  if (splits > 1) reduce(stream, sum, parts, 1, {result}, parts.dtype);
}

}  // namespace rekindle::ops
