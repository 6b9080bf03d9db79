#include "ops/sort/search.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_order(ErrorKind::runtime,
                          "searchsorted: sorter index {value} is out of range for {bound} elements");

// The strides that lead from a query to the start of its row.
Dims row_strides(View rows, const Dims& queries) {
  if (rows.rank() == 1) return Dims::filled(queries.size(), 0);
  rows.sizes.back() = 1;
  rows.strides.back() = 0;
  return rows.expanded(queries).strides;
}

}  // namespace

void search(Stream& stream, Search kind, const View& answers, const View& queries, const View& sorted,
            const std::optional<View>& order) {
  if (is_complex(sorted.dtype))
    fail(ErrorKind::unsupported, "\"searchsorted\" not implemented for '", sorted.dtype, "'");
  require(sorted.rank() > 0 && queries.dtype == sorted.dtype && answers.sizes == queries.sizes &&
              (!order || order->sizes == sorted.sizes),
          "searchsorted: the tensors' shapes or dtypes do not match");
  Walk walk(queries.sizes);
  walk.add(answers.strides).add(queries.strides).add(row_strides(sorted, queries.sizes));
  Launch launch(stream, "ops/sort/search.kernel", "searchsorted");
  launch.define("ORDERED", order.has_value())
      .define("MEMBERSHIP", kind == Search::present || kind == Search::absent);
  launch.output("answers", answers).input("queries", queries).input("sorted", sorted);
  if (order) {
    walk.add(row_strides(*order, queries.sizes));
    launch.input("order", *order).index("order_stride", order->strides.back()).may_fault(bad_order);
  }
  launch.walk("elements", walk.sort().coalesce()).index("count", walk.count());
  launch.index("length", sorted.sizes.back()).index("stride", sorted.strides.back());
  launch.flag("right", kind == Search::right)
      .flag("absent", kind == Search::absent)
      .run_threads(walk.count());
}

}  // namespace rekindle::ops
