#include "ops/packed/packed.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_row(ErrorKind::index, "the index {value} is out of bounds for {bound} packed rows");

}  // namespace

Dims unpacked_shape(Dtype dtype, const PackedMatrix& weights, const std::optional<View>& indices) {
  require(is_floating(dtype) && !is_float8(dtype), "packed weights cannot be widened to ", dtype);
  if (!indices) return {weights.rows(), weights.columns()};
  require(indices->rank() == 1 && (indices->dtype == Dtype::i64 || indices->dtype == Dtype::i32),
          "expected a vector of int32 or int64 indices, but got ", indices->dtype, " of shape ",
          indices->sizes);
  return {indices->count(), weights.columns()};
}

void unpack(Stream& stream, const View& out, const PackedMatrix& weights, const std::optional<View>& indices,
            int64_t first_row) {
  Walk quads({out.sizes[0], ceil_div(weights.columns(), 4)});
  quads.add_coordinate(0).add_coordinate(1);
  Launch launch(stream, "ops/packed/unpack.kernel", "unpack");
  weights.declare(launch);
  launch.type("F", Dtype::f32).output("out", out).walk("quads", quads, 2).index("count", quads.count());
  launch.flag("out_quads", out.is_quad_aligned() && weights.columns() % 4 == 0);
  launch.define("GATHERS", indices.has_value()).index("first_row", first_row);
  if (indices)
    launch.read_only("indices", *indices).index("index_stride", indices->strides[0]).may_fault(bad_row);
  launch.run_threads(quads.count());
}

}  // namespace rekindle::ops
