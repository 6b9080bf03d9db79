#include "ops/index/embedding_bag.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_position(
    ErrorKind::runtime,
    "embedding_bag: the index or offset {value} is out of order, or out of bounds for size {bound}");

}  // namespace

void EmbeddingBags::combine(Stream& stream, const Results& results) const {
  if (!is_floating(table.dtype))
    fail(ErrorKind::unsupported, "\"embedding_bag\" not implemented for '", table.dtype, "'");
  fill(stream, results.bag_of_index, 0);  // bad offsets leave gaps
  const int64_t bags = results.values.sizes[0], columns = table.sizes[1];
  Launch launch(stream, "ops/index/embedding_bag.kernel", "embedding_bag");
  launch.type("T", table.dtype).input("table", table).indices("table_strides", table.strides);
  launch.input("indices", indices)
      .index("index_stride", indices.strides[0])
      .index("index_count", indices.count());
  launch.input("offsets", offsets)
      .index("offset_stride", offsets.strides[0])
      .index("offset_count", offsets.count());
  launch.input("weights", weights.value_or(table)).index("weight_stride", weights ? weights->strides[0] : 0);
  launch.output("values", results.values).output("bag_of_index", results.bag_of_index);
  launch.output("sizes", results.sizes).output("best_rows", results.best_rows).may_fault(bad_position);
  launch.flag("weighted", weights.has_value())
      .index("mode", static_cast<int>(mode))
      .index("padding", padding);
  launch.index("rows", table.sizes[0]).index("columns", columns).index("bags", bags);
  launch.run_threads(bags * std::max<int64_t>(columns, 1));
}

void bag_weights_backward(Stream& stream, const View& out, const View& gradient, const View& table,
                          const View& indices, const View& bag_of_index, int64_t padding) {
  require(gradient.rank() == 2 && table.rank() == 2 && gradient.sizes[1] == table.sizes[1] &&
              gradient.dtype == table.dtype && is_floating(table.dtype),
          "embedding_bag: a gradient of shape ", gradient.sizes, " and type ", gradient.dtype,
          " does not suit a weight of shape ", table.sizes, " and type ", table.dtype);
  require(indices.rank() == 1 && bag_of_index.sizes == indices.sizes,
          "embedding_bag: expected one bag for each index");
  const int64_t columns = table.sizes[1], lanes = std::min<int64_t>(ceil_power_of_two(columns / 4), 32);
  Launch launch(stream, "ops/index/bag_weights.kernel", "embedding_bag_weights");
  launch.type("T", computed_as(table.dtype)).output("out", out).may_fault(bad_position);
  launch.input("table", table).indices("table_strides", table.strides).index("rows", table.sizes[0]);
  launch.input("gradient", gradient).indices("gradient_strides", gradient.strides);
  launch.input("indices", indices).index("index_stride", indices.strides[0]);
  launch.input("bag_of_index", bag_of_index).index("bag_stride", bag_of_index.strides[0]);
  launch.index("index_count", indices.count()).index("bags", gradient.sizes[0]).index("columns", columns);
  launch.index("padding", padding).scalar("lane_bits", Dtype::i32, ceil_log2(lanes));
  launch.work(static_cast<double>(indices.count() * columns)).run_threads(indices.count() * lanes);
}

}  // namespace rekindle::ops
