#include "ops/index/nonzero.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t word_bits = 32;

int64_t tiles_of(const View& mask) {
  if (mask.count() > UINT32_MAX)
    fail(ErrorKind::unsupported, "nonzero: the tensor has over 2^32 - 1 elements");
  return ceil_div(mask.count(), word_bits * default_group_size);
}

}  // namespace

TrueElements::TrueElements(Stream& stream, const View& mask)
    : stream_(stream),
      shape_(mask.sizes),
      words_(stream, Dtype::u32, {tiles_of(mask) * default_group_size}),
      word_starts_(stream, Dtype::u32, words_.sizes),
      tile_starts_(stream, Dtype::u32, {tiles_of(mask) + 1}) {
  Walk walk(shape_);
  walk.add(mask.strides).coalesce();
  const int64_t tiles = tiles_of(mask);
  for (const bool across_tiles : {false, true}) {
    Launch launch(stream, "ops/index/count_true.kernel", "count_true");
    launch.input("mask", mask).output("words", words_).output("word_starts", word_starts_);
    launch.output("tile_starts", tile_starts_).walk("elements", walk).index("count", mask.count());
    launch.flag("is_dense", mask.is_contiguous() && mask.address % 16 == 0);
    launch.index("tiles", tiles).flag("across_tiles", across_tiles).run({across_tiles ? 1 : tiles});
  }
}

int64_t TrueElements::count() const {
  uint32_t total = 0;
  stream_.download(&total, tile_starts_.shifted(tile_starts_.count() - 1).address, sizeof total);
  return total;
}

void TrueElements::write_coordinates(const View& out) const {
  if (out.count() == 0) return;
  constexpr int64_t each_of = 4;
  Dims columns;  // as the walk's one form, which gives the kernel each coordinate's place
  for (int d = 0; d < shape_.size(); ++d) columns.push_back(d * out.strides[1]);
  Launch launch(stream_, "ops/index/nonzero.kernel", "nonzero");
  launch.read_only("words", words_)
      .read_only("word_starts", word_starts_)
      .read_only("tile_starts", tile_starts_);
  launch.output("out", out).index("row_stride", out.strides[0]).index("rows", out.sizes[0]);
  launch.define("EACH_OF", each_of).walk("elements", Walk(shape_).add(columns));
  launch.run_threads(ceil_div(product(shape_), each_of * default_group_size) * default_group_size);
}

}  // namespace rekindle::ops
