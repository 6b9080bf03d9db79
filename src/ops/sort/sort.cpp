#include "ops/sort/sort.h"

#include "ops/scan/scan.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t digits = 256;

Dtype unsigned_of_width(int64_t bytes) {
  return bytes == 1 ? Dtype::u8 : bytes == 2 ? Dtype::u16 : bytes == 4 ? Dtype::u32 : Dtype::u64;
}

View as_unsigned(View view) {
  view.dtype = unsigned_of_width(size_of(view.dtype));
  return view;
}

// Whether an output, whose elements do not overlap, fills the memory from its address on.
bool is_dense(const View& view) {
  return view.span() == view.count() &&
         std::all_of(view.strides.begin(), view.strides.end(), [](int64_t stride) { return stride >= 0; });
}

// Zero for an integer.
int64_t bits_of_infinity(Dtype dtype) {
  if (!is_floating(dtype)) return 0;
  const DtypeTraits& row = traits(dtype);
  return ((int64_t{1} << (row.bits - 1 - row.fraction_bits)) - 1) << row.fraction_bits;
}

// Rows of keys or of elements, each with the position in the input's row that it came from.
struct Pairs {
  View keys, origins;
};

struct ScratchPairs {
  ScratchPairs(Stream& stream, Dtype key, int64_t count)
      : keys(stream, key, {count}), origins(stream, Dtype::u32, {count}) {}
  Pairs views() const { return {keys, origins}; }

  Scratch keys, origins;
};

struct Job {
  Stream& stream;
  View values, positions, input;
  int dim;
  bool descending;
  int64_t first;
  Walk rows;

  int64_t kept() const { return values.sizes[dim]; }
  bool has_wide_keys() const { return size_of(input.dtype) == 8; }
  bool has_ballots() const {
    const driver::Capabilities& can = stream.device().capabilities();
    return can.subgroup_width == 32 && can.local_memory >= 48 << 10 && can.max_group_size >= 384;
  }
  // The elements that one work group orders.
  int64_t tile() const { return has_ballots() && !has_wide_keys() ? 4096 : 2048; }
  // The same in a pass over long rows. The larger it is, the longer are the runs that the pass writes.
  int pass_threads() const { return has_ballots() ? 384 : default_group_size; }
  int64_t pass_tile() const {
    return int64_t{pass_threads()} * ((has_ballots() ? 12 : 8) - (has_wide_keys() ? 4 : 0));
  }

  // Declares the rows and their order. The dtype is a run-time value, so each width has one kernel.
  Launch& declare_rows(Launch& launch, int64_t length, int64_t tile_size) const {
    const Dtype bits = has_wide_keys() ? Dtype::u64 : Dtype::i32;
    const uint64_t sign = is_signed(input.dtype) ? uint64_t{1} << (8 * size_of(input.dtype) - 1) : 0;
    launch.walk("rows", rows)
        .indices("strides", {input.strides[dim], values.strides[dim], positions.strides[dim]});
    launch.scalar("infinity", bits, bits_of_infinity(input.dtype))
        .scalar("flipped", bits, Scalar::from_unsigned(descending ? ~sign : sign));
    launch.index("length", length).index("tiles", ceil_div(length, tile_size));
    return launch.index("first", first).index("kept", kept());
  }

  // Sorts rows that fit a tile. Longer rows pass the best of each tile on to another round.
  void sort_tiles(int64_t length, const ScratchPairs* candidates) const {
    const int64_t tiles = ceil_div(length, tile()), width = std::min(ceil_power_of_two(length), tile());
    const int64_t slots = std::max<int64_t>(width, int64_t{2} * default_group_size), passed = first + kept();
    const bool by_radix = has_ballots() && width == slots;
    const ScratchPairs winners(stream, has_wide_keys() ? Dtype::u64 : Dtype::u32,
                               tiles > 1 ? rows.count() * tiles * passed : 0);
    const ScratchPairs& from = candidates != nullptr ? *candidates : winners;
    Launch launch(stream, "ops/sort/tiles.kernel", "sort");
    launch.define("BY_RADIX", by_radix).define("TILE", has_ballots() ? slots : tile());
    if (by_radix) launch.group_size(default_group_size, 3);
    launch.input("input", as_unsigned(input))
        .output("values", as_unsigned(values))
        .output("positions", positions);
    launch.input("keys", from.keys).input("origins", from.origins);
    launch.output("next_keys", winners.keys).output("next_origins", winners.origins);
    declare_rows(launch, length, tile())
        .index("count", rows.count())
        .flag("from_pairs", candidates != nullptr);
    launch.scalar("width_bits", Dtype::i32, ceil_log2(width)).scalar("slots", Dtype::i32, slots);
    launch.run({ceil_div(rows.count() * tiles, slots / width)});
    if (tiles > 1) sort_tiles(tiles * passed, &winners);
  }

  // For a few of the first elements, or for one of any rank.
  void select() const {
    constexpr int64_t held = 8 * default_group_size, most_chunks = default_group_size;
    const int64_t length = input.sizes[dim], count = rows.count();
    const int64_t wanted = ceil_div(int64_t{4} * stream.device().capabilities().compute_units, count);
    const int64_t share = round_up(ceil_div(length, std::min(wanted, most_chunks)), held),
                  chunks = ceil_div(length, share);
    const Dtype key = has_wide_keys() ? Dtype::u64 : Dtype::u32;
    const Scratch tallies(stream, Dtype::u32, {count, chunks, digits}),
        starts(stream, Dtype::u32, {count, chunks, 2}), ranks(stream, Dtype::u32, {count}),
        found(stream, key, {count});
    const ScratchPairs chosen(stream, key, count * kept());
    const auto run = [&](int step, int64_t byte) {
      Launch launch(stream, "ops/sort/select.kernel", "select");
      launch.define("STEP", step).read_only("input", as_unsigned(input)).output("tallies", tallies);
      launch.output("starts", starts).output("ranks", ranks).output("found", found);
      launch.output("keys", chosen.keys).output("origins", chosen.origins);
      declare_rows(launch, length, share).index("share", share).scalar("shift", Dtype::i32, 8 * byte);
      launch.run({step == 1 ? count : count * chunks});
    };
    for (int64_t byte = size_of(input.dtype) - 1; byte >= 0; --byte) {
      run(0, byte);
      run(1, byte);
    }
    run(2, 0);
    Job rest = *this;
    rest.first = 0;
    rest.sort_tiles(kept(), &chosen);
  }

  void radix_pass(int pass, const Pairs& from, const Pairs& to, const View& tallies) const {
    const auto launch = [&](bool moving) {
      Launch step(stream, "ops/sort/radix.kernel", moving ? "sort_move" : "sort_count");
      step.define("TILE", pass_tile())
          .define("MOVING", moving)
          .input("input", from.keys)
          .output("tallies", tallies);
      step.group_size(pass_threads(), moving ? 2 : 3);
      if (moving) {
        step.define("LAST", to.origins.dtype == Dtype::i64);
        step.input("origins", from.origins).output("values", to.keys).output("positions", to.origins);
      }
      declare_rows(step, input.sizes[dim], pass_tile())
          .scalar("shift", Dtype::i32, 8 * pass)
          .flag("is_first", pass == 0);
      step.run({tallies.count() / digits});
    };
    launch(false);
    scan(stream, Scan::sum, {tallies}, tallies, 1);
    launch(true);
  }

  // One stable pass for each of so many bytes of the key, from the lowest.
  void sort_by_radix(int passes) const {
    const int64_t count = input.count();
    const Pairs results{as_unsigned(values), positions};
    // Until the last pass, the results' memory can be one of the two places that the passes go between.
    const bool borrows = values.count() == count && is_dense(values) && is_dense(positions);
    const ScratchPairs even(stream, results.keys.dtype, passes > 1 ? count : 0),
        spare(stream, results.keys.dtype, passes > 2 && !borrows ? count : 0);
    const Pairs odd = borrows ? Pairs{results.keys, View::contiguous(positions.address, Dtype::u32, {count})}
                              : spare.views();
    const Scratch tallies(stream, Dtype::i32,
                          {rows.count(), digits * ceil_div(input.sizes[dim], pass_tile())});
    Pairs from{as_unsigned(input), odd.origins};
    for (int pass = 0; pass < passes; ++pass) {
      const Pairs to = pass + 1 == passes ? results : (passes - pass) % 2 == 0 ? even.views() : odd;
      radix_pass(pass, from, to, tallies);
      from = to;
    }
  }
};

void sort_by_bytes(Stream& stream, const View& values, const View& positions, const View& input, int dim,
                   bool descending, int64_t first, int64_t bytes) {
  if (is_complex(input.dtype))
    fail(ErrorKind::unsupported, "\"sort\" not implemented for '", input.dtype, "'");
  require(dim >= 0 && dim < input.rank() && values.rank() == input.rank(), "sort: the shapes ", input.sizes,
          " and ", values.sizes, " do not share a dimension ", dim);
  const int64_t length = input.sizes[dim], end = first + values.sizes[dim];
  Dims shape = input.sizes;
  shape[dim] = values.sizes[dim];
  require(values.sizes == shape && positions.sizes == shape && first >= 0 && end <= length &&
              values.dtype == input.dtype && positions.dtype == Dtype::i64,
          "sort: the outputs do not suit an input of shape ", input.sizes);
  require(length <= INT32_MAX, "sort: the dimension being sorted cannot have more than ", INT32_MAX,
          " elements");
  if (values.count() == 0) return;
  Job job{stream, values, positions, input, dim, descending, first, Walk(input.sizes)};
  job.rows.add(input.strides)
      .add(values.strides)
      .add(positions.strides)
      .remove_dimension(dim)
      .sort()
      .coalesce();
  // Rounds of tiles take the fewest launches, as long as each discards most of its elements.
  constexpr int64_t bound_by_launches = 1 << 21;
  if (length <= job.tile() || (end <= job.tile() / 8 && input.count() < bound_by_launches))
    return job.sort_tiles(length, nullptr);
  if (job.kept() == 1 || (first == 0 && end <= job.tile())) return job.select();
  job.sort_by_radix(static_cast<int>(bytes));
}

}  // namespace

void sort(Stream& stream, const View& values, const View& positions, const View& input, int dim,
          bool descending, int64_t first) {
  sort_by_bytes(stream, values, positions, input, dim, descending, first, size_of(input.dtype));
}

void sort_keys(Stream& stream, const View& sorted, const View& positions, const View& keys, int64_t bound) {
  int64_t bytes = 1;
  while (bytes < size_of(keys.dtype) && bound >> 8 * bytes != 0) ++bytes;
  sort_by_bytes(stream, sorted, positions, keys, 0, false, 0, bytes);
}

}  // namespace rekindle::ops
