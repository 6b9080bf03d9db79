#include "ops/sparse/keys.h"

#include "ops/scan/scan.h"
#include "ops/sort/sort.h"
#include "ops/sparse/products.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_index(ErrorKind::index,
                          "a sparse tensor has the index {value} in a dimension of size {bound}");
const FaultSite bad_offset(
    ErrorKind::runtime,
    "the offsets of a sparse or jagged tensor must rise from 0 to its {bound} entries, "
    "but the one at position {value} does not");

// They may exceed an index, since no tensor is so large.
Launch& declare_sizes(Launch& launch, Dtype dtype, const Dims& sizes) {
  FixedVector<Scalar, max_rank> numbers;
  for (const int64_t size : sizes) numbers.push_back(size);
  if (sizes.empty()) numbers.push_back(1);
  return launch.define("RANK", sizes.size()).scalars("sizes", dtype, numbers.begin(), numbers.size());
}

}  // namespace

void flatten_coordinates(Stream& stream, const View& keys, const View& coordinates, const Dims& sizes) {
  require(coordinates.sizes == Dims{sizes.size(), keys.count()} && is_integer(coordinates.dtype),
          "a sparse tensor's indices have the shape ", coordinates.sizes, ", but it has ", keys.count(),
          " entries in ", sizes.size(), " dimensions");
  Launch launch(stream, "ops/sparse/flatten.kernel", "sparse_keys");
  launch.output("keys", keys).read_only("coordinates", coordinates).indices("strides", coordinates.strides);
  declare_sizes(launch, keys.dtype, sizes).may_fault(bad_index).index("count", keys.count());
  launch.run_threads(keys.count());
}

void expand_offsets(Stream& stream, const View& rows, const View& offsets, Coverage coverage) {
  require(offsets.sizes[0] == rows.sizes[0] && offsets.sizes[1] > 0 && is_integer(offsets.dtype),
          "a sparse or jagged tensor's offsets have the shape ", offsets.sizes, ", but its entries have ",
          rows.sizes);
  const int64_t threads = std::max(rows.sizes[1], offsets.sizes[1]);
  Launch launch(stream, "ops/sparse/expand.kernel", "sparse_rows");
  launch.output("rows", rows).read_only("offsets", offsets).indices("strides", offsets.strides);
  launch.index("height", offsets.sizes[1] - 1).index("entries", rows.sizes[1]).index("threads", threads);
  launch.flag("covers_all", coverage == Coverage::all).may_fault(bad_offset);
  launch.index("count", rows.sizes[0] * threads).run_threads(rows.sizes[0] * threads);
}

Runs::Runs(Stream& stream, const View& coordinates, const Dims& sizes)
    : stream_(stream),
      sizes_(sizes),
      sorted_(stream, key_dtype(product(sizes)), {coordinates.sizes[1]}),
      order_(stream, Dtype::i64, sorted_.sizes),
      numbers_(stream, Dtype::i32, sorted_.sizes) {
  const Scratch keys(stream, sorted_.dtype, sorted_.sizes);
  flatten_coordinates(stream, keys, coordinates, sizes);
  sort_keys(stream, sorted_, order_, keys, product(sizes));
  Launch launch(stream, "ops/sparse/runs.kernel", "sparse_run_starts");
  launch.read_only("keys", sorted_).output("numbers", numbers_).index("count", keys.count());
  launch.run_threads(keys.count());
  scan(stream, Scan::sum, {numbers_}, numbers_, 0);
}

int64_t Runs::count() const {
  if (numbers_.count() == 0) return 0;
  int32_t last = 0;
  stream_.download(&last, numbers_.shifted(numbers_.count() - 1).address, sizeof last);
  return int64_t{last} + 1;
}

void Runs::write_coordinates(const View& out) const {
  if (out.count() == 0) return;
  Launch launch(stream_, "ops/sparse/runs.kernel", "sparse_coordinates");
  launch.read_only("keys", sorted_).read_only("numbers", numbers_).output("coordinates", out);
  declare_sizes(launch, sorted_.dtype, sizes_).index("runs", out.sizes[1]).index("count", sorted_.count());
  launch.run_threads(sorted_.count());
}

void Runs::sum(const View& out, const View& values) const {
  sum_sorted_terms(stream_, out, {numbers_, order_}, values, {});
}

}  // namespace rekindle::ops
