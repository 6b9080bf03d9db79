#include "ops/sort/sort.h"

#include "ops/scan/scan.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t tile = 2048;  // the elements that one work group orders
constexpr int64_t digits = 256;

Dtype unsigned_of_width(int64_t bytes) {
  return bytes == 1 ? Dtype::u8 : bytes == 2 ? Dtype::u16 : bytes == 4 ? Dtype::u32 : Dtype::u64;
}

View as_unsigned(View view) {
  view.dtype = unsigned_of_width(size_of(view.dtype));
  return view;
}

// Zero for an integer.
int64_t bits_of_infinity(Dtype dtype) {
  switch (dtype) {  // clang-format off
    case Dtype::f16: return 0x7c00;
    case Dtype::bf16: return 0x7f80;
    case Dtype::f32: return 0x7f800000;
    case Dtype::f64: return 0x7ff0000000000000;
    default: return 0;
  }  // clang-format on
}

// Rows of keys, each with the position in the input's row that it came from.
struct Pairs {
  Pairs(Stream& stream, Dtype element, int64_t rows, int64_t length)
      : keys(stream, size_of(element) == 8 ? Dtype::u64 : Dtype::u32, {rows, length}),
        origins(stream, Dtype::u32, {rows, length}) {}

  Scratch keys, origins;
};

struct Job {
  Stream& stream;
  const View &values, &positions, &input;
  int dim;
  bool descending;
  int64_t first;
  Walk rows;

  int64_t kept() const { return values.sizes[dim]; }

  // Declares what elements.kernel needs. The dtype is a run-time value, so each width has one kernel.
  Launch& declare_elements(Launch& launch) const {
    const Dtype bits = size_of(input.dtype) == 8 ? Dtype::u64 : Dtype::i32;
    const bool is_signed = input.dtype != Dtype::b8 && input.dtype != unsigned_of_width(size_of(input.dtype));
    launch.input("input", as_unsigned(input))
        .output("values", as_unsigned(values))
        .output("positions", positions);
    launch.walk("rows", rows)
        .indices("strides", {input.strides[dim], values.strides[dim], positions.strides[dim]});
    launch.scalar("infinity", bits, bits_of_infinity(input.dtype))
        .flag("is_signed", is_signed)
        .flag("descending", descending);
    return launch.index("count", rows.count()).index("first", first).index("kept", kept());
  }

  // Sorts rows that fit a tile. Longer rows pass the best of each tile on to another round.
  void sort_tiles(int64_t length, const Pairs* candidates) const {
    const int64_t tiles = ceil_div(length, tile), width = std::min(ceil_power_of_two(length), tile);
    const int64_t slots = std::max<int64_t>(width, int64_t{2} * default_group_size), passed = first + kept();
    const Pairs winners(stream, input.dtype, rows.count(), tiles > 1 ? tiles * passed : 0);
    const Pairs& from = candidates != nullptr ? *candidates : winners;
    Launch launch(stream, "ops/sort/bitonic.kernel", "sort");
    declare_elements(launch).define("TILE", tile).input("keys", from.keys).input("origins", from.origins);
    launch.output("next_keys", winners.keys).output("next_origins", winners.origins);
    launch.index("length", length).index("tiles", tiles).flag("from_pairs", candidates != nullptr);
    launch.scalar("width_bits", Dtype::i32, ceil_log2(width)).scalar("slots", Dtype::i32, slots);
    launch.run({ceil_div(rows.count() * tiles, slots / width)});
    if (tiles > 1) sort_tiles(tiles * passed, &winners);
  }

  void convert(const Pairs& pairs, bool to_pairs) const {
    const int64_t length = input.sizes[dim];
    Launch launch(stream, "ops/sort/pairs.kernel", "sort_pairs");
    declare_elements(launch)
        .output("keys", pairs.keys)
        .output("origins", pairs.origins)
        .index("length", length);
    launch.flag("to_pairs", to_pairs).run_threads(rows.count() * (to_pairs ? length : kept()));
  }

  // One stable pass for each byte of the key, from the lowest.
  void sort_by_radix() const {
    const int64_t length = input.sizes[dim], tiles = ceil_div(length, tile);
    const Pairs even(stream, input.dtype, rows.count(), length),
        odd(stream, input.dtype, rows.count(), length);
    const Scratch tallies(stream, Dtype::i32, {rows.count(), digits * tiles});
    const Pairs *from = &even, *to = &odd;
    convert(*from, true);
    for (int shift = 0; shift < 8 * size_of(input.dtype); shift += 8) {
      const auto launch = [&](const char* name, bool moving) {
        Launch pass(stream, "ops/sort/radix.kernel", name);
        pass.define("TILE", tile)
            .define("MOVING", moving)
            .input("keys", from->keys)
            .input("origins", from->origins);
        pass.output("next_keys", to->keys).output("next_origins", to->origins).output("tallies", tallies);
        pass.index("length", length)
            .index("tiles", tiles)
            .scalar("shift", Dtype::i32, shift)
            .run({rows.count() * tiles});
      };
      launch("sort_count", false);
      scan(stream, Scan::sum, {tallies}, tallies, 1);
      launch("sort_move", true);
      std::swap(from, to);
    }
    convert(*from, false);
  }
};

}  // namespace

void sort(Stream& stream, const View& values, const View& positions, const View& input, int dim,
          bool descending, int64_t first) {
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
  // Rounds of tiles beat the radix sort while each discards most of its elements.
  if (length <= tile || end <= tile / 8) return job.sort_tiles(length, nullptr);
  job.sort_by_radix();
}

}  // namespace rekindle::ops
