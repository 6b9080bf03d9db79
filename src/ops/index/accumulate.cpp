#include "ops/index/accumulate.h"

#include "ops/copy/copy.h"
#include "ops/sort/sort.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t max_entries = int64_t{1} << 29;
constexpr int block_bits = 5;  // a block joins 32 entries, or 32 blocks of the level below

// The entries in the order of their places, and of their numbers within a place.
struct SortedEntries {
  SortedEntries(Stream& stream, const Places& entries)
      : count(entries.base.count()),
        row(row_of(entries)),
        places(stream, reach_of(entries).count() <= INT32_MAX ? Dtype::i32 : Dtype::i64, {count}),
        numbers(stream, Dtype::i64, {count}) {
    const Scratch found(stream, places.dtype, entries.shape());
    locate(stream, found, entries);
    const auto rows = [&](const View& all) {
      return View::contiguous(all.address, all.dtype, {count / row, row});
    };
    sort(stream, rows(places), rows(numbers), rows(found), 1, false);
  }

  // Entries that differ in a first dimension which no index moves along never meet, as in the rows of a
  // gather.
  static int64_t row_of(const Places& entries) {
    const View& base = entries.base;
    int first = 0;
    while (first < base.rank() && (base.sizes[first] == 1 || base.strides[first] != 0)) ++first;
    Places rest = entries;
    std::fill_n(rest.base.sizes.begin(), first, 1);
    for (int d = first - 1; d >= 0; rest.base.sizes[d] = base.sizes[d], --d) {
      if (base.sizes[d] > 1 && base.strides[d] < reach_of(rest).count()) return base.count();
    }
    return product(Dims(base.sizes.begin() + first, base.sizes.end()));
  }

  int64_t count, row;  // each row is sorted by itself, and its numbers count from its start
  Scratch places, numbers;
};

// Whether the elements along a dimension share their indices, and still go to different places.
bool is_slice_dimension(const Places& places, int dim) {
  return places.base.strides[dim] != 0 &&
         std::all_of(places.axes.begin(), places.axes.end(),
                     [&](const auto& axis) { return axis.index.strides[dim] == 0; });
}

}  // namespace

void accumulate(Stream& stream, const Places& to, const View& source, const Accumulation& how) {
  if (how.combine == Combine::last && is_float8(source.dtype)) {
    Places bits = to;
    bits.base = as_bits(to.base);
    return accumulate(stream, bits, as_bits(source), how);
  }
  View values = source;
  if (how.source_rows) values.sizes[0] = to.shape()[0];
  values = values.expanded(to.shape());
  const Dtype dtype = to.base.dtype;
  if (is_complex(dtype) && how.combine >= Combine::maximum) {
    fail(ErrorKind::unsupported, "a scatter's maximum and minimum are not implemented for '", dtype, "'");
  }
  if (values.count() == 0) return;
  if (how.combine >= Combine::maximum && !how.source_rows && (dtype == Dtype::f32 || dtype == Dtype::i32)) {
    if (!how.includes_old_value) scatter(stream, to, values);
    return scatter_extremes(stream, to, values, how.combine == Combine::maximum);
  }

  // An entry is a whole slice, such as a row of an embedding, so that it is sorted only once.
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
  const SortedEntries sorted(stream, entries);

  Walk entry(entries.shape());
  entry.add(values.strides).coalesce();
  slice.sort().coalesce();
  const auto keeps_quads = [](int64_t stride) { return stride % 4 == 0; };
  bool quads = slice.has_quads(0) && slice.has_quads(1) && to.base.is_quad_aligned() &&
               source.is_quad_aligned() && entry.keeps_quads_aligned(0) &&
               (!how.source_rows || keeps_quads(source.strides[0]));
  for (const Places::Axis& axis : to.axes) quads = quads && keeps_quads(axis.stride);
  for (int d = 0; d < values.rank(); ++d)
    quads = quads && (entries.shape()[d] == 1 || keeps_quads(to.base.strides[d]));
  const int64_t width = quads ? 4 : 1, threads = slice.count() / width;
  const Scratch blocks(stream, computed_as(dtype), {sorted.count / ((1 << block_bits) - 1), slice.count()});
  for (int known_bits = 0;; known_bits += block_bits) {
    const int64_t block_count = sorted.count >> (known_bits + block_bits);
    const bool finishes = block_count < 2;
    const int64_t starts = finishes ? sorted.count : block_count;
    Launch launch(stream, "ops/index/accumulate.kernel", "accumulate");
    launch.type("T", dtype)
        .type("Real", real_part_of(dtype))
        .define("BLOCK_BITS", block_bits)
        .define("WIDTH", width);
    launch.output("out", reach_of(to)).input("in", source).output("blocks", blocks);
    launch.define("PICKS_ROWS", how.source_rows.has_value()).define("HAS_FACTORS", how.factors.has_value());
    if (how.source_rows) {
      launch.input("source_rows", *how.source_rows).index("pick_stride", how.source_rows->strides[0]);
      launch.index("row_count", source.sizes[0]).index("row_stride", source.strides[0]);
    }
    if (how.factors) launch.input("factors", *how.factors).index("factor_stride", how.factors->strides[0]);
    launch.input("places", sorted.places).input("numbers", sorted.numbers);
    launch.walk("entries", entry)
        .index("entry_count", sorted.count)
        .index("starts", starts)
        .index("row", sorted.row);
    launch.walk("slice", slice).index("slice_count", slice.count());
    launch.flag("along_slices", slice.forms[0].back() == 1).flag("finishes", finishes);
    launch.scalar("known_bits", Dtype::i32, known_bits).index("combine", static_cast<int>(how.combine));
    launch.flag("includes_old_value", how.includes_old_value).index("count", starts * threads);
    launch.run_threads(starts * threads);
    if (finishes) return;
  }
}

}  // namespace rekindle::ops
