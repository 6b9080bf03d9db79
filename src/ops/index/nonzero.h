#pragma once

#include "runtime/scratch.h"

namespace rekindle::ops {

// The true elements of a bool tensor, numbered in row-major order.
class TrueElements {
 public:
  TrueElements(Stream& stream, const View& mask);

  // Waits for the device.
  int64_t count() const;
  // Writes a row of int64 coordinates for each element, as far as `out` has rows.
  void write_coordinates(const View& out) const;

 private:
  Stream& stream_;
  Dims shape_;
  Scratch words_, word_starts_, tile_starts_;
};

}  // namespace rekindle::ops
