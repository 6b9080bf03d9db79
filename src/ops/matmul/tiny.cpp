#include "ops/matmul/tiny.h"

#include "runtime/launch.h"

namespace rekindle::ops {

bool suits_tiny_products(const Contraction& job) {
  if (job.packed != nullptr || job.window.rank > 0 || job.rows.size() != 1 || job.columns.size() != 1 ||
      job.depth.size() != 1)
    return false;
  const auto [few, many] = std::minmax(job.rows[0].size, job.columns[0].size);
  const int64_t depth = job.depth[0].size;
  constexpr int64_t worth_a_kernel = 1 << 12;  // elements of the output
  return job.batch.size * few * many >= worth_a_kernel &&
         ((few <= 8 && depth <= 8) || (many <= 16 && depth <= 32));
}

void multiply_tiny(Stream& stream, const Contraction& job) {
  const Axis &batch = job.batch, &rows = job.rows[0], &columns = job.columns[0], &depth = job.depth[0];
  Walk elements({batch.size, rows.size, columns.size});
  for (const auto stride : {&Axis::out, &Axis::a, &Axis::b, &Axis::addend})
    elements.add({batch.*stride, rows.*stride, columns.*stride});
  Launch launch(stream, "ops/matmul/tiny.kernel", "tiny_products");
  launch.type("T", job.sum_dtype()).read_only("a", job.a).read_only("b", job.b).output("out", job.out);
  launch.input("addend", job.addend.value_or(job.a)).flag("has_addend", job.addend.has_value());
  launch.scalar("alpha", job.sum_dtype(), job.alpha).scalar("beta", job.sum_dtype(), job.beta);
  launch.walk("elements", elements.sort()).index("count", elements.count());
  launch.index("depth", depth.size).indices("steps", {depth.a, depth.b}).run_threads(elements.count());
}

}  // namespace rekindle::ops
