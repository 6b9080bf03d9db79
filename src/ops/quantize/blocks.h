// Values as codes of a table of levels, with a scale for each block. All tensors are contiguous.
#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

struct BlockCodes {
  View codes, scales, levels;
  int64_t block_size;

  // The levels are sorted, and `order` gives the code of each if that is not its place. With up to 16 levels,
  // `pairs` puts two codes into a byte.
  void encode(Stream& stream, const View& values, const std::optional<View>& order, bool pairs) const;
  void decode(Stream& stream, const View& values) const;

  // Raises unless these are a byte for each of `count` values, their scales, and up to 256 levels.
  void check(int64_t count, int per_byte = 1) const;
};

}  // namespace rekindle::ops
