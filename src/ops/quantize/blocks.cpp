#include "ops/quantize/blocks.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_code(ErrorKind::index, "the code {value} is out of bounds for {bound} levels");

}  // namespace

void BlockCodes::check(int64_t count, int per_byte) const {
  require(block_size > 0 && block_size % per_byte == 0, "a block cannot hold ", block_size, " values");
  require(codes.is_contiguous() && scales.is_contiguous() && levels.is_contiguous(),
          "codes, scales and levels must be contiguous");
  require(codes.dtype == Dtype::u8 && codes.count() == ceil_div(count, per_byte), count,
          " values cannot have codes of ", codes.dtype, " and shape ", codes.sizes);
  require(scales.dtype == Dtype::f32 && scales.count() == ceil_div(count, block_size), count,
          " values in blocks of ", block_size, " cannot have scales of ", scales.dtype, " and shape ",
          scales.sizes);
  require(levels.dtype == Dtype::f32 && levels.count() > 0 && levels.count() <= 1 << 8 / per_byte,
          "the levels cannot be ", levels.dtype, " of shape ", levels.sizes);
}

void BlockCodes::encode(Stream& stream, const View& values, const std::optional<View>& order,
                        bool pairs) const {
  constexpr int64_t lanes = 32;
  check(values.count(), pairs ? 2 : 1);
  require(!order || (order->dtype == Dtype::u8 && order->is_contiguous() && order->count() == levels.count()),
          "expected a uint8 code for each level");
  Launch launch(stream, "ops/quantize/encode.kernel", "encode_blocks");
  launch.type("T", Dtype::f32).define("PER_BYTE", pairs ? 2 : 1).read_only("values", values);
  launch.output("codes", codes).output("scales", scales).read_only("levels", levels);
  launch.input("order", order.value_or(codes)).flag("has_order", order.has_value());
  launch.scalar("level_count", Dtype::i32, levels.count()).index("count", values.count());
  launch.index("block_size", block_size).index("blocks", scales.count());
  launch.index("end_of_blocks", (scales.count() + 1) * block_size);  // it may need a wide index
  launch.run_threads(scales.count() * lanes);
}

void BlockCodes::decode(Stream& stream, const View& values) const {
  check(values.count());
  Launch launch(stream, "ops/quantize/decode.kernel", "decode_blocks");
  launch.type("T", Dtype::f32).output("values", values).index("count", values.count());
  launch.read_only("codes", codes).read_only("scales", scales).read_only("levels", levels);
  launch.scalar("level_count", Dtype::i32, levels.count()).index("block_size", block_size);
  launch.may_fault(bad_code).run_threads(values.count());
}

}  // namespace rekindle::ops
