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

}  // namespace rekindle::ops
