#include "ops/sparse/jagged.h"

#include "ops/copy/copy.h"
#include "ops/sparse/keys.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

void move_rows(Stream& stream, const View& jagged, const View& padded, const View& offsets, bool pads) {
  require(jagged.rank() == 2 && padded.rank() == 3 && offsets.sizes == Dims{padded.sizes[0] + 1} &&
              jagged.sizes[1] == padded.sizes[2] && jagged.dtype == padded.dtype,
          "jagged values ", jagged.sizes, " with offsets ", offsets.sizes, " do not match a padded batch ",
          padded.sizes);
  const Scratch owners(stream, key_dtype(padded.sizes[0]), {1, jagged.sizes[0]});
  expand_offsets(stream, owners, offsets.unsqueezed(0), Coverage::some);
  Launch launch(stream, "ops/sparse/jagged.kernel", pads ? "pad_sequences" : "join_sequences");
  launch.define("PADS", pads).output("to", as_bits(pads ? padded : jagged));
  launch.read_only("from", as_bits(pads ? jagged : padded)).read_only("owners", owners);
  launch.read_only("offsets", offsets).index("offset_stride", offsets.strides[0]);
  launch.indices("padded_strides", padded.strides).index("length", padded.sizes[1]);
  launch.index("width", jagged.sizes[1]).index("count", jagged.count()).run_threads(jagged.count());
}

}  // namespace

void pad_sequences(Stream& stream, const View& padded, const View& jagged, const View& offsets,
                   const Scalar& padding) {
  fill(stream, padded, padding);
  move_rows(stream, jagged, padded, offsets, true);
}

void join_sequences(Stream& stream, const View& jagged, const View& padded, const View& offsets) {
  move_rows(stream, jagged, padded, offsets, false);
}

}  // namespace rekindle::ops
