#include "ops/linalg/reflectors.h"

#include "ops/copy/copy.h"
#include "ops/linalg/triangular.h"
#include "ops/matmul/matmul.h"

namespace rekindle::ops {
namespace {

constexpr int64_t panel_width = 32, block_width = 64;

// Each reflector probes what the earlier ones have left, which a triangle of their inner products corrects.
void apply_block(Stream& stream, const Reflectors& reflectors, const View& target, bool adjoint) {
  const int64_t batches = target.sizes[0], count = reflectors.taus.sizes[1];
  const Scratch scaled(stream, target.dtype, {batches, count, rows_of(target)}),
      probes(stream, target.dtype, scaled.sizes);
  const Scratch overlaps(stream, target.dtype, {batches, count, count}),
      amounts(stream, target.dtype, {batches, count, columns_of(target)});
  reflectors.unpack(stream, transposed(scaled), transposed(probes), adjoint);
  matmul(stream, overlaps, probes, transposed(scaled));
  matmul(stream, amounts, probes, target);
  solve_triangular(stream, overlaps, adjoint ? Triangle::lower : Triangle::upper, true, amounts);
  subtract_product(stream, target, transposed(scaled), amounts);
}

// A launch for each column, so that many work groups share the rows.
void reflect_tall(Stream& stream, const Reflectors& panel) {
  constexpr int64_t most_groups = 128;
  const View& a = panel.vectors;
  const int64_t chunk = 512 / size_of(a.dtype), groups = std::min(ceil_div(rows_of(a), chunk), most_groups);
  const Scratch products(stream, a.dtype, {2, a.sizes[0], groups + 1, panel_width + 1});
  fill(stream, products, 0);
  for (int64_t step = 0; step <= columns_of(a); ++step) {
    const View last = products.selected(0, step % 2), next = products.selected(0, 1 - step % 2);
    Launch launch = matrix_launch(stream, "ops/linalg/reflect_tall.kernel", "reflect_tall", a);
    launch.define("WIDTH", panel_width).define("CHUNK", chunk);
    launch.output("taus", panel.taus).indices("taus_strides", panel.taus.strides);
    launch.input("last", last).indices("last_strides", last.strides);
    launch.output("next", next).indices("next_strides", next.strides);
    launch.index("step", step).index("groups", groups).run({a.sizes[0] * groups});
  }
}

}  // namespace

Reflectors Reflectors::range(int64_t begin, int64_t end) const {
  return {block(vectors, begin, rows_of(vectors), begin, end), part(taus, 1, begin, end), conjugated};
}

void Reflectors::apply(Stream& stream, const View& target, bool adjoint) const {
  const int64_t count = taus.sizes[1], blocks = target.count() > 0 ? ceil_div(count, block_width) : 0;
  for (int64_t step = 0; step < blocks; ++step) {
    const int64_t begin = (adjoint ? step : blocks - 1 - step) * block_width;
    apply_block(stream, range(begin, std::min(begin + block_width, count)),
                part(target, 1, begin, rows_of(target)), adjoint);
  }
}

void Reflectors::unpack(Stream& stream, const View& scaled, const View& probes, bool adjoint) const {
  Launch launch = matrix_launch(stream, "ops/linalg/unpack.kernel", "unpack_reflectors", scaled);
  launch.output("probes", probes).indices("probes_strides", probes.strides);
  launch.input("vectors", vectors).indices("vectors_strides", vectors.strides);
  launch.input("taus", taus).indices("taus_strides", taus.strides);
  launch.flag("adjoint", adjoint).flag("conjugated", conjugated).run_threads(scaled.count());
}

void reflect_small(Stream& stream, Form form, const View& a, const View& taus) {
  const int64_t steps = taus.sizes[2], lines = form == Form::triangular ? columns_of(a) : rows_of(a);
  const int threads = threads_for(a);
  Launch launch = matrix_launch(stream, "ops/linalg/reflect.kernel", "reflect", a);
  launch.group_size(threads).define("FORM", static_cast<int>(form));
  launch.output("taus", taus).indices("taus_strides", taus.strides);
  launch.index("steps", form == Form::bidiagonal ? 2 * steps - 1 : steps);
  launch.scalar("lanes", Dtype::i32, threads / ceil_power_of_two(lines)).run({a.sizes[0]});
}

void qr_factor(Stream& stream, const View& a, const View& taus) {
  const int64_t rows = rows_of(a), columns = columns_of(a), steps = std::min(rows, columns);
  if (std::max(rows, columns) <= small_matrix)
    return reflect_small(stream, Form::triangular, a, taus.unsqueezed(1));
  for (int64_t begin = 0; begin < steps; begin += panel_width) {
    const int64_t end = std::min(begin + panel_width, steps);
    const Reflectors panel = Reflectors{a, taus}.range(begin, end);
    // With enough matrices, a work group for each fills the device.
    if (rows - begin > 2 * small_matrix * a.sizes[0] || (rows - begin > 1024 && a.sizes[0] < 256)) {
      reflect_tall(stream, panel);
    } else {
      reflect_small(stream, Form::triangular, panel.vectors, panel.taus.unsqueezed(1));
    }
    panel.apply(stream, block(a, begin, rows, end, columns), true);
  }
}

}  // namespace rekindle::ops
