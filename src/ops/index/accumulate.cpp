#include "ops/index/accumulate.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t max_entries = int64_t{1} << 29;
constexpr int64_t ordering_budget = int64_t{1} << 28;  // comparisons
constexpr int grouping_phases = 4;

// The entries that share each place. groups.kernel describes the arrays.
struct Groups {
  Groups(Stream& stream, const Places& entries, bool deterministic)
      : count(entries.base.count()),
        places(stream, Dtype::i64, entries.shape()),
        counts(stream, Dtype::u32, {count + 1 + ceil_power_of_two(2 * count)}),
        lists(stream, Dtype::i32, {5, count}) {
    locate(stream, places, entries);
    fill(stream, as_bits(counts), 0);
    for (int phase = 0; phase < grouping_phases; ++phase) {
      Launch launch(stream, "ops/index/groups.kernel", "group_by_place");
      launch.input("places", places).output("counts", counts).output("lists", lists);
      launch.index("count", count).index("phase", phase).index("slot_bits", ceil_log2(2 * count));
      launch.index("largest_ordered", deterministic ? count : ordering_budget / count).run_threads(count);
    }
  }

  int64_t count;
  Scratch places, counts, lists;
};

// Whether the elements along a dimension share their indices, and still go to different places.
bool is_slice_dimension(const Places& places, int dim) {
  return places.base.strides[dim] != 0 &&
         std::all_of(places.axes.begin(), places.axes.end(),
                     [&](const auto& axis) { return axis.index.strides[dim] == 0; });
}

}  // namespace

void accumulate(Stream& stream, const Places& to, const View& source, const Accumulation& how) {
  const View values = source.expanded(to.shape());
  const Dtype dtype = to.base.dtype;
  if (is_complex(dtype) && how.combine >= Combine::maximum) {
    fail(ErrorKind::unsupported, "a scatter's maximum and minimum are not implemented for '", dtype, "'");
  }
  if (values.count() == 0) return;

  // An entry is a whole slice, such as a row of an embedding, so that it is grouped only once.
  Places entries = to;
  for (Places::Axis& axis : entries.axes) axis.index = axis.index.expanded(to.shape());
  Walk slice(to.shape());
  slice.add(to.base.strides).add(values.strides);
  for (int d = 0; d < values.rank(); ++d) {
    if (is_slice_dimension(entries, d)) {
      entries.base.sizes[d] = 1;
      for (Places::Axis& axis : entries.axes) axis.index.sizes[d] = 1;
    } else {
      slice.sizes[d] = 1;
    }
  }
  if (entries.base.count() > max_entries)
    fail(ErrorKind::unsupported, "cannot accumulate at over 2^29 indices");
  const Groups groups(stream, entries, how.deterministic);

  Walk entry(entries.shape());
  entry.add(values.strides).coalesce();
  slice.sort().coalesce();
  Launch launch(stream, "ops/index/accumulate.kernel", "accumulate");
  launch.type("T", dtype).type("Real", real_part_of(dtype)).output("out", reach_of(to)).input("in", values);
  launch.input("places", groups.places).input("counts", groups.counts).input("lists", groups.lists);
  launch.walk("entries", entry).index("entry_count", groups.count);
  launch.walk("slice", slice)
      .index("slice_count", slice.count())
      .flag("along_slices", slice.forms[0].back() == 1);
  launch.index("combine", static_cast<int>(how.combine)).flag("includes_old_value", how.includes_old_value);
  launch.index("count", values.count()).run_threads(values.count());
}

}  // namespace rekindle::ops
