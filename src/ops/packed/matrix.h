#pragma once

#include "ops/packed/formats.h"
#include "runtime/launch.h"

namespace rekindle::ops {

// A matrix of weights that stay in their format.
class PackedMatrix {
 public:
  using Scales = FixedVector<View, 4>;

  // `data` is contiguous, and may have any dtype. formats.h says what `scales` holds. `group` weights share a
  // scale: a power of two from 32 on, or a whole row. Raises unless all this fits together.
  PackedMatrix(const PackedFormat& format, int64_t rows, int64_t columns, const View& data,
               const Scales& scales = {}, int64_t group = 0);

  // For matrix.kernel.
  void declare(Launch& launch) const;
  // Equal for matrices that share their kernels.
  uint64_t kind() const;

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  const View& bytes() const { return bytes_; }
  bool is_ragged() const { return columns_ % format_.block_size != 0; }

 private:
  void check_flat_scales() const;
  void check_row_scales() const;
  int alignment() const;

  const PackedFormat& format_;
  int64_t rows_, columns_, group_;
  View bytes_;
  Scales scales_;
};

}  // namespace rekindle::ops
