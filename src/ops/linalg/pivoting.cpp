#include "ops/linalg/pivoting.h"

#include "ops/copy/copy.h"
#include "ops/linalg/triangular.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_pivot(ErrorKind::runtime,
                          "the pivot {value} is not valid for a matrix of {bound} rows: pivots count from 1");

Launch pivoting_launch(Stream& stream, const char* file, const char* name, const View& a, const View& pivots,
                       const View& info) {
  // FIND_PIVOT compares the numbers of rows as real numbers.
  require(rows_of(a) <= 1 << 24 || needs_fp64(a.dtype), name, ": a matrix of ", a.dtype,
          " may have at most 2^24 rows");
  Launch launch = matrix_launch(stream, file, name, a);
  launch.group_size(threads_for(a)).output("info", info);
  launch.output("pivots", pivots).indices("pivots_strides", pivots.strides);
  launch.scalar("row_bits", Dtype::i32, ceil_log2(std::min<int64_t>(rows_of(a), threads_for(a))));
  return launch;
}

// `a` starts at the row `first` of the whole matrix. The columns from `gap` to `gap_end` stay as they are.
void exchange_around(Stream& stream, const View& a, const View& pivots, bool undo, int64_t first, int64_t gap,
                     int64_t gap_end) {
  constexpr int64_t team = 64;
  const int64_t teams = ceil_div(columns_of(a) - (gap_end - gap), 4);
  if (a.count() == 0) return;
  const bool are_few = pivots.sizes[1] <= tiny_matrix && first == 0 && gap_end == 0;
  Launch launch(stream, are_few ? "ops/linalg/exchange_few_rows.kernel" : "ops/linalg/exchange_rows.kernel",
                "exchange_rows");
  launch.output("a", as_bits(a)).indices("sizes", a.sizes).indices("strides", a.strides);
  launch.input("pivots", pivots).indices("pivot_strides", pivots.strides).index("steps", pivots.sizes[1]);
  launch.index("first", first).flag("undo", undo).indices("gap", {gap, gap_end - gap}).index("teams", teams);
  launch.may_fault(bad_pivot).run_threads(a.sizes[0] * (are_few ? columns_of(a) : teams * team));
}

// The most columns that one work group takes.
struct Panel {
  Panel(int64_t rows, Dtype dtype)
      : threads(rows <= 32             ? 32
                : rows <= small_matrix ? 64
                                       : default_group_size),
        rows_of_a_thread(ceil_power_of_two(ceil_div(rows, threads))) {
    constexpr int64_t register_bytes = 512, least_width = 8, tall_width = 16;
    const int64_t fitting = register_bytes / size_of(dtype) / rows_of_a_thread;
    is_tall = fitting < least_width;
    width = is_tall ? tall_width : std::min<int64_t>(fitting, threads == 64 ? small_matrix : 32);
  }

  int threads;
  int64_t rows_of_a_thread, width;
  bool is_tall;
};

// Halves the columns until they make a panel, so that most of the work is GEMM.
struct Lu {
  Stream& stream;
  const View &whole, &pivots, &info;
  bool exchanges;

  void factorise(int64_t first, int64_t end) const {
    const int64_t bottom = rows_of(whole), stop = std::min(bottom, end);
    if (first >= stop) return;
    const Panel panel(bottom - first, whole.dtype);
    if (end - first <= panel.width) return factorise_panel(panel, first, end);
    const int64_t middle = std::min(first + first_half(stop - first, panel.width), stop);
    const View right = block(whole, first, middle, middle, end);
    factorise(first, middle);
    solve_triangular(stream, block(whole, first, middle, first, middle), Triangle::lower, true, right);
    subtract_product(stream, block(whole, middle, bottom, middle, end),
                     block(whole, middle, bottom, first, middle), right);
    factorise(middle, end);
  }

  void factorise_panel(const Panel& panel, int64_t first, int64_t end) const {
    const View rows = part(whole, 1, first, rows_of(whole));
    const View own_pivots = part(pivots, 1, first, std::min(end, rows_of(whole)));
    Launch launch =
        pivoting_launch(stream, panel.is_tall ? "ops/linalg/lu_tall.kernel" : "ops/linalg/lu.kernel",
                        "lu_factor", part(rows, 2, first, end), own_pivots, info);
    if (!panel.is_tall)
      launch.group_size(panel.threads).define("ROWS", panel.rows_of_a_thread).define("WIDTH", panel.width);
    launch.index("first", first).flag("exchanges", exchanges).run({whole.sizes[0]});
    if (exchanges) exchange_around(stream, rows, own_pivots, false, first, first, end);
  }
};

}  // namespace

void lu_factor(Stream& stream, const View& a, const View& pivots, const View& info, bool exchanges) {
  if (is_tiny(a)) {
    Launch launch = tiny_launch(stream, "lu_factor", a, info);
    launch.output("pivots", pivots).indices("pivots_strides", pivots.strides).flag("exchanges", exchanges);
    return launch.run_threads(a.sizes[0]);
  }
  fill(stream, info, 0);
  Lu{stream, a, pivots, info, exchanges}.factorise(0, columns_of(a));
}

void exchange_rows(Stream& stream, const View& a, const View& pivots, bool undo) {
  exchange_around(stream, a, pivots, undo, 0, 0, 0);
}

void ldl_factor(Stream& stream, const View& a, const View& pivots, const View& info, bool hermitian) {
  const int64_t size = rows_of(a), width = std::min(size, small_matrix);
  const Scratch done(stream, Dtype::i32, info.sizes), pending(stream, a.dtype, {a.sizes[0], 2 * width, size});
  fill(stream, info, 0);
  fill(stream, done, 0);
  for (int64_t begin = 0, stop = 0; begin < size; begin = stop) {
    stop = size - begin <= width ? size : begin + width - 1;  // a last pair may take one column more
    fill(stream, pending, 0);
    Launch launch = pivoting_launch(stream, "ops/linalg/ldl.kernel", "ldl_factor", a, pivots, info);
    launch.output("pending", pending).indices("pending_strides", pending.strides).index("width", width);
    launch.output("done", done).index("begin", begin).index("stop", stop).flag("hermitian", hermitian);
    launch.run({a.sizes[0]});
    if (stop == size) break;
    subtract_product(stream, block(a, stop, size, stop, size),
                     transposed(block(pending, 0, width, stop, size)),
                     block(pending, width, 2 * width, stop, size));
  }
}

void ldl_solve(Stream& stream, const View& factors, const View& pivots, bool hermitian, const View& b) {
  if (b.count() == 0) return;
  const Scratch lower(stream, b.dtype, factors.sizes), exchanges(stream, Dtype::i32, pivots.sizes),
      spans(stream, Dtype::i32, pivots.sizes);
  Launch unpack = matrix_launch(stream, "ops/linalg/ldl_unpack.kernel", "ldl_unpack", lower);
  unpack.group_size(64).input("factors", factors).indices("factors_strides", factors.strides);
  unpack.input("pivots", pivots).indices("pivots_strides", pivots.strides).may_fault(bad_pivot);
  unpack.output("exchanges", exchanges).output("spans", spans).run_threads(pivots.count());

  exchange_rows(stream, b, exchanges, false);
  solve_triangular(stream, lower, Triangle::lower, true, b);
  Launch divide = matrix_launch(stream, "ops/linalg/ldl_divide.kernel", "ldl_divide", b);
  divide.input("factors", factors).indices("factors_strides", factors.strides).input("spans", spans);
  divide.flag("hermitian", hermitian).run_threads(b.count());
  std::optional<Conjugate> conjugate;
  const View mirrored = hermitian ? View(conjugate.emplace(stream, lower)) : View(lower);
  solve_triangular(stream, transposed(mirrored), Triangle::upper, true, b);
  exchange_rows(stream, b, exchanges, true);
}

}  // namespace rekindle::ops
