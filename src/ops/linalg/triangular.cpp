// Both algorithms halve their matrix until a kernel can take it, so that most of the work is GEMM.
#include "ops/linalg/triangular.h"

#include "ops/copy/copy.h"

namespace rekindle::ops {
namespace {

// The triangle must fit in local memory.
int64_t largest_substitution(Dtype dtype) { return size_of(dtype) <= 4 ? 64 : 32; }

void substitute(Stream& stream, const View& lower, bool unit, const View& b) {
  const int64_t size = rows_of(lower), largest = size <= tiny_matrix ? tiny_matrix : round_up(size, 32);
  Launch launch = matrix_launch(
      stream, size <= tiny_matrix ? "ops/linalg/substitute_tiny.kernel" : "ops/linalg/substitute.kernel",
      "triangular_solve", b);
  launch.define("LARGEST", largest).flag("unit", unit);
  launch.input("factor", lower).indices("factor_strides", lower.strides);
  if (size <= tiny_matrix) return launch.group_size(64).run_threads(b.sizes[0] * columns_of(b));
  launch.flag("by_columns", std::abs(lower.strides[1]) < std::abs(lower.strides[2]));
  launch.run({b.sizes[0] * ceil_div(columns_of(b), default_group_size / largest * 4)});
}

class Cholesky {
 public:
  Cholesky(Stream& stream, const View& a, const View& info)
      : stream_(stream),
        a_(a),
        info_(info),
        size_(rows_of(a)),
        width_(panel_width(stream.device(), a)),
        squares_(stream, a.dtype, {a.sizes[0], (size_ - 1) / width_, width_, width_}) {}

  void run() const {
    factorise(0, size_);
    const View places{
        a_.address,
        a_.dtype,
        squares_.sizes,
        {a_.strides[0], width_ * (a_.strides[1] + a_.strides[2]), a_.strides[1], a_.strides[2]}};
    copy(stream_, places, squares_);
  }

 private:
  // A row of the panel takes half of a thread's registers at most.
  static int64_t panel_width(const Device& device, const View& a) {
    const int64_t bytes = device.capabilities().unit.thread_registers >= 255 ? 256 : 128;
    return std::min<int64_t>(bytes / size_of(a.dtype), rows_of(a) <= 32 ? 32 : 64);
  }

  void factorise(int64_t first, int64_t end) const {
    if (end - first <= width_) return factorise_panel(first, end);
    const int64_t middle = first + first_half(end - first, width_);
    factorise(first, middle);
    subtract_product(stream_, block(a_, middle, size_, middle, end), block(a_, middle, size_, first, middle),
                     transposed(Conjugate(stream_, block(a_, middle, end, first, middle))));
    factorise(middle, end);
  }

  void factorise_panel(int64_t first, int64_t end) const {
    const View panel = block(a_, first, size_, first, end);
    const View square = end == size_ ? panel : squares_.selected(1, first / width_);
    const int64_t threads = size_ <= width_ ? width_ : std::max<int64_t>(2 * width_, 64);
    const int64_t groups = end == size_ ? 1 : ceil_div(size_ - end, threads - width_);
    Launch launch = matrix_launch(stream_, "ops/linalg/cholesky.kernel", "cholesky", panel);
    launch.group_size(static_cast<int>(threads)).define("WIDTH", width_).output("info", info_);
    launch.output("square", square).indices("square_strides", square.strides);
    launch.index("first", first).index("groups", groups).run({a_.sizes[0] * groups});
  }

  Stream& stream_;
  const View &a_, &info_;
  const int64_t size_, width_;
  const Scratch squares_;  // the factors on the diagonal, but for the last
};

}  // namespace

void solve_triangular(Stream& stream, const View& a, Triangle triangle, bool unit, const View& b) {
  const int64_t size = rows_of(a);
  const bool lower = triangle == Triangle::lower;
  if (b.count() == 0) return;
  if (size <= largest_substitution(b.dtype))
    return substitute(stream, lower ? a : reversed(reversed(a, 1), 2), unit, lower ? b : reversed(b, 1));
  const int64_t half = first_half(size, largest_substitution(b.dtype));
  std::pair<int64_t, int64_t> early{0, half}, late{half, size};
  if (!lower) std::swap(early, late);
  const auto [begin, end] = early;
  const auto [late_begin, late_end] = late;
  const View solved = part(b, 1, begin, end), rest = part(b, 1, late_begin, late_end);
  solve_triangular(stream, block(a, begin, end, begin, end), triangle, unit, solved);
  subtract_product(stream, rest, block(a, late_begin, late_end, begin, end), solved);
  solve_triangular(stream, block(a, late_begin, late_end, late_begin, late_end), triangle, unit, rest);
}

void cholesky(Stream& stream, const View& a, const View& info) {
  if (is_tiny(a)) return tiny_launch(stream, "cholesky", a, info).run_threads(a.sizes[0]);
  fill(stream, info, 0);
  Cholesky(stream, a, info).run();
}

}  // namespace rekindle::ops
