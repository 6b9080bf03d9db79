// A key numbers the place of an entry of a sparse tensor: its row, say, or all its coordinates in row-major
// order. Keys are contiguous vectors. A bad index is a fault and gives the key -1, which all kernels skip.
#pragma once

#include "runtime/scratch.h"

namespace rekindle::ops {

// The narrowest for keys below `bound`.
inline Dtype key_dtype(int64_t bound) { return bound <= INT32_MAX ? Dtype::i32 : Dtype::i64; }

// `coordinates` is [dimensions, entries], of any integer dtype.
void flatten_coordinates(Stream& stream, const View& keys, const View& coordinates, const Dims& sizes);

// The row that holds each entry, where `offsets` is [matrices, rows + 1] and `rows` is [matrices, entries].
// Offsets that fall or pass the last entry are a fault, and so are, under `all`, any that leave one out.
enum class Coverage { all, some };
void expand_offsets(Stream& stream, const View& rows, const View& offsets, Coverage coverage);

// The entries in the order of their keys, as runs of equal ones.
class Runs {
 public:
  Runs(Stream& stream, const View& coordinates, const Dims& sizes);

  // Waits for the device.
  int64_t count() const;
  // Of each run: `out` is contiguous int64, [dimensions, runs].
  void write_coordinates(const View& out) const;
  // `values` is [entries, width], and `out` [runs, width].
  void sum(const View& out, const View& values) const;

 private:
  Stream& stream_;
  const Dims sizes_;
  const Scratch sorted_, order_, numbers_;
};

}  // namespace rekindle::ops
