// What the factorisations share. Their views are batches of matrices, [batch, row, column], with any strides.
#pragma once

#include <optional>

#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {

// One work group factorises a matrix of up to this many rows and columns by itself.
constexpr int64_t small_matrix = 64;

inline int64_t rows_of(const View& matrices) { return matrices.sizes[1]; }
inline int64_t columns_of(const View& matrices) { return matrices.sizes[2]; }
inline View transposed(const View& matrices) { return matrices.transposed(1, 2); }

// The indices from `begin` to `end` of one dimension.
View part(const View& view, int dim, int64_t begin, int64_t end);
inline View block(const View& matrices, int64_t top, int64_t bottom, int64_t left, int64_t right) {
  return part(part(matrices, 1, top, bottom), 2, left, right);
}

// Where a recursive algorithm cuts `size`, so that its leaves are full.
inline int64_t first_half(int64_t size, int64_t leaf) { return round_up(ceil_div(size, 2), leaf); }

// out -= a @ b
void subtract_product(Stream& stream, const View& out, const View& a, const View& b);

// A conjugated copy of complex matrices, or real ones themselves.
class Conjugate : public View {
 public:
  Conjugate(Stream& stream, const View& matrices);

 private:
  std::optional<Scratch> copy_;
};

// A launch for matrices.kernel, whose tensor `a` is written. Raises for a dtype that is not single or double.
Launch matrix_launch(Stream& stream, const char* file, const char* name, const View& a);

// A thread takes a matrix of up to this many rows and columns.
constexpr int64_t tiny_matrix = 8;
inline bool is_tiny(const View& matrices) {
  return std::max(rows_of(matrices), columns_of(matrices)) <= tiny_matrix;
}
// A launch of tiny.kernel. It makes LU factors if it gets pivots, and else Cholesky's.
Launch tiny_launch(Stream& stream, const char* name, const View& a, const View& info);

// Fewer threads leave room for more matrices at once.
inline int threads_for(const View& matrices) { return rows_of(matrices) <= 32 ? 64 : default_group_size; }

}  // namespace rekindle::ops
