#include "ops/sparse/products.h"

#include "ops/sort/sort.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

const FaultSite falling_row(ErrorKind::runtime,
                            "a sparse tensor is marked as coalesced, but its entry {value} of {bound} is out "
                            "of order");

bool has_quad_rows(const View& matrix) {
  return matrix.is_quad_aligned() && matrix.sizes[1] % 4 == 0 && matrix.strides[1] == 1 &&
         matrix.strides[0] % 4 == 0 && size_of(matrix.dtype) <= 4;
}

struct Sum {
  Stream& stream;
  const View& out;
  const Summing& how;
  bool quads;

  // Long chunks leave little to the next level. Short ones fill the device, and keep narrow rows' reads
  // close.
  int64_t chunk_for(int64_t entries, int64_t lanes) const {
    const int64_t threads = int64_t{2048} * stream.device().capabilities().compute_units;
    return std::clamp<int64_t>(std::min(entries * lanes / threads, 8 * lanes) / 4 * 4, 16, 64);
  }

  // `order` gives the entry for each of the sorted rows.
  void run(const Terms& terms, const std::optional<View>& order, const View& dense, bool checks) const {
    const int64_t count = terms.rows.count(), width = out.sizes[1], lanes = quads ? width / 4 : width;
    const int64_t chunk = chunk_for(count, lanes), chunks = ceil_div(count, chunk);
    const int64_t carried = chunks > 1 ? 2 * chunks : 0;
    const Scratch carried_rows(stream, terms.rows.dtype, {carried});
    const Scratch carries(stream, computed_as(out.dtype), {carried, width});
    Launch launch(stream, "ops/sparse/sum_terms.kernel", "sparse_sum");
    launch.type("T", out.dtype).define("WIDTH", quads ? 4 : 1).read_only("rows", terms.rows);
    if (order) launch.read_only("order", *order);
    if (terms.columns) launch.read_only("columns", *terms.columns);
    if (terms.values) launch.read_only("values", *terms.values);
    if (checks) launch.may_fault(falling_row);
    launch.read_only("dense", dense).indices("dense_strides", dense.strides);
    launch.output("out", out).indices("out_strides", out.strides);
    launch.output("carried_rows", carried_rows).output("carries", carries);
    launch.scalar("alpha", out.dtype, how.alpha).flag("adds", how.adds);
    launch.flag("scales", how.alpha.real() != 1 || how.alpha.imaginary() != 0);
    launch.index("count", count).index("chunk", chunk).index("lanes", lanes).index("threads", chunks * lanes);
    launch.work(16.0 * static_cast<double>(count * width)).run_threads(chunks * lanes);
    if (carried > 0) run({carried_rows}, std::nullopt, carries, false);
  }
};

Sum sum_into(Stream& stream, const View& out, const View& dense, const Summing& how) {
  require(out.rank() == 2 && dense.rank() == 2 && out.sizes[1] == dense.sizes[1],
          "a sparse product's result has the shape ", out.sizes, ", but its dense factor has ", dense.sizes);
  return {stream, out, how, has_quad_rows(out) && has_quad_rows(dense)};
}

}  // namespace

void sum_sorted_terms(Stream& stream, const View& out, const Terms& terms, const View& dense,
                      const Summing& how) {
  sum_into(stream, out, dense, how).run(terms, std::nullopt, dense, true);
}

void sum_terms(Stream& stream, const View& out, const Terms& terms, const View& dense, const Summing& how) {
  const Scratch sorted(stream, terms.rows.dtype, terms.rows.sizes), order(stream, Dtype::i64, sorted.sizes);
  sort_keys(stream, sorted, order, terms.rows, out.sizes[0]);
  sum_into(stream, out, dense, how).run({sorted, terms.columns, terms.values}, order, dense, false);
}

void sample_products(Stream& stream, const View& out, const View& rows, const View& columns, const View& left,
                     const View& right) {
  const int64_t count = out.count(), depth = left.sizes[1];
  const bool shares = is_floating(out.dtype) && depth > 16 && !stream.device().info().runs_threads_in_turn;
  const int64_t lanes = shares ? 8 : 1;
  Launch launch(stream, "ops/sparse/sample.kernel", "sparse_sample");
  launch.type("T", out.dtype).define("LANES", lanes);
  launch.define("WIDTH", has_quad_rows(left) && has_quad_rows(right) ? 4 : 1);
  launch.output("out", out).read_only("rows", rows).read_only("columns", columns);
  launch.read_only("left", left).indices("left_strides", left.strides);
  launch.read_only("right", right).indices("right_strides", right.strides);
  launch.index("count", count).index("depth", depth).work(16.0 * static_cast<double>(count * depth));
  launch.run_threads(count * lanes);
}

}  // namespace rekindle::ops
