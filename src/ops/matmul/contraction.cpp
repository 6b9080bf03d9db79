#include "ops/matmul/contraction.h"

#include "base/recovery.h"
#include "ops/matmul/byte_dots.h"
#include "ops/matmul/encoding.h"
#include "ops/matmul/epilogue.h"
#include "ops/matmul/layout_history.h"
#include "ops/matmul/matrix_units.h"
#include "ops/matmul/matvec.h"
#include "ops/matmul/tiles.h"
#include "ops/matmul/tiny.h"
#include "ops/packed/matrix.h"
#include "runtime/launch.h"
#include "runtime/rehearsal.h"
#include "runtime/workspace.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/matmul/contraction.kernel";
using Stride = int64_t Axis::*;

Dims column_of(const Axes& axes, Stride member) {
  Dims values;
  for (const Axis& axis : axes) values.push_back(axis.*member);
  return values;
}

int64_t count_of(const Axes& axes) { return product(column_of(axes, &Axis::size)); }

// Numbers the elements so that neighbours are close in one tensor. Axes of one element go first.
void order_by(Axes& axes, Stride stride) {
  const auto distance = [&](const Axis& axis) { return axis.size == 1 ? INT64_MAX : std::abs(axis.*stride); };
  for (int placed = 1; placed < axes.size(); ++placed) {
    for (int d = placed; d > 0 && distance(axes[d - 1]) < distance(axes[d]); --d)
      std::swap(axes[d - 1], axes[d]);
  }
}

// A window that never leaves the image costs no check.
bool stays_inside(const Contraction& job) {
  for (int w = 0; w < job.window.rank; ++w) {
    int64_t lowest = job.window.origins[w], highest = lowest;
    for (const Axes* axes : {&job.columns, &job.depth}) {
      for (const Axis& axis : *axes)
        (axis.steps[w] < 0 ? lowest : highest) += axis.steps[w] * (axis.size - 1);
    }
    if (lowest < 0 || highest >= job.window.extents[w]) return false;
  }
  return true;
}

// A walk and the rank that its kernel is compiled for: 1, or else all axes, whatever sizes they have.
struct AxisWalk : Walk {
  AxisWalk(const Axes& axes, std::initializer_list<Stride> strides, int window_rank)
      : Walk(column_of(axes, &Axis::size)) {
    for (const Stride stride : strides) add(column_of(axes, stride));
    for (int w = 0; w < window_rank; ++w) {
      Dims steps;
      for (const Axis& axis : axes) steps.push_back(axis.steps[w]);
      add(steps);
    }
    coalesce();
    compiled_rank = rank() == 1 ? 1 : axes.size();
  }

  // How badly loads that run along this walk coalesce.
  int64_t scatter() const {
    if (count() == 1) return INT64_MAX;
    return std::abs(forms[0].back()) + (rank() > 1 && sizes.back() < 7 ? 8 : 0);
  }

  int compiled_rank;
};

// What contraction.kernel calls the facts of each operand.
struct OperandNames {
  const char *tensor, *encoding, *tile, *along_depth, *quads, *spread, *outer, *depth, *start, *batch,
      *aligned, *read_aligned;
};
constexpr OperandNames a_names{"a",       "a_encoding", "a_tile",    "a_along_depth",
                               "a_quads", "a_spread",   "a_outer",   "a_depth",
                               "a_start", "a_batch",    "a_aligned", "p.a_aligned"};
constexpr OperandNames b_names{"b",       "b_encoding", "b_tile",    "b_along_depth",
                               "b_quads", "b_spread",   "b_outer",   "b_depth",
                               "b_start", "b_batch",    "b_aligned", "p.b_aligned"};

// The macro that makes contraction.kernel include a file of inner_products/.
const char* inner_product_for(const Tile& tile) {
  return tile.on_matrix_units ? "MATRIX_PRODUCT" : tile.group_size() == 1 ? "SERIAL_PRODUCT" : "FMA_PRODUCT";
}

// A kind of half, if matrix units can multiply the operands in it with no loss. Packed weights are widened to
// the other operand's dtype.
Dtype factor_dtype(const Device& device, const Contraction& job) {
  const int forced = Tuner::forced;
  if (job.sum_dtype() != Dtype::f32 || (forced >= 0 && !tile_at(forced).on_matrix_units))
    return job.sum_dtype();
  for (const Dtype half : {Dtype::f16, Dtype::bf16}) {
    const auto holds = [&](const View& view) { return view.dtype == half || size_of(view.dtype) == 1; };
    if (holds(job.a) && holds(job.b) && may_multiply_fragments(device, half)) return half;
  }
  return Dtype::f32;
}

// How loader.kernel reads one operand.
struct Operand {
  Operand(const View& tensor, Dtype compute, int64_t first, Stride stride, const Axis& batch_axis,
          const Axes& outer_axes, const Axes& depth_axes, int window_rank,
          const PackedMatrix* weights = nullptr)
      : view(tensor),
        packed(weights),
        encoding(weights != nullptr ? packed_encoding : encoding_of(tensor.dtype, compute)),
        start(first),
        batch(batch_axis.size > 1 ? batch_axis.*stride : 0),
        outer(outer_axes, {stride}, window_rank),
        depth(depth_axes, {stride}, window_rank),
        along_depth(depth.scatter() < outer.scatter()) {
    const AxisWalk &along = along_depth ? depth : outer, &across = along_depth ? outer : depth;
    aligned =
        view.is_quad_aligned(start) && batch % 4 == 0 && along.has_quads(0) && across.keeps_quads_aligned(0);
    for (int w = 1; w <= window_rank; ++w) aligned = aligned && along.forms[w].back() == 0;
  }

  bool is_matrix() const {
    return outer.compiled_rank == 1 && depth.compiled_rank == 1 && outer.forms.size() == 1;
  }

  // For packed_runs.kernel.
  bool has_whole_runs() const {
    return packed != nullptr && !packed->is_ragged() && along_depth &&
           outer.forms[0].back() == packed->columns();
  }

  uint64_t layout() const {
    return outer.compiled_rank | depth.compiled_rank << 4 | outer.forms.size() << 8 |
           (along_depth ? 1 << 12 : 0) | (aligned ? 1 << 13 : 0) |
           static_cast<uint64_t>(encoding.stored) << 16 | (packed != nullptr ? packed->kind() << 24 : 0);
  }

  // A matrix's alignment changes with the batch size, so its kernel decides at run time.
  void declare(Launch& launch, const OperandNames& names, int tile) const {
    launch.read_only(names.tensor, view).define_text(names.encoding, encoding.name);
    launch.define(names.tile, tile).define(names.along_depth, along_depth);
    launch.define_text(names.quads, is_matrix() && packed == nullptr ? names.read_aligned
                                    : aligned                        ? "1"
                                                                     : "0");
    launch.define(names.spread, !is_matrix() && !aligned && !along_depth).flag(names.aligned, aligned);
    launch.walk(names.outer, outer, outer.compiled_rank).walk(names.depth, depth, depth.compiled_rank);
    launch.index(names.start, start).index(names.batch, batch);
    if (packed == nullptr) return;
    packed->declare(launch);
    launch.walk("weights", Walk({packed->rows(), packed->columns()}).add_coordinate(0).add_coordinate(1), 2);
  }

  const View& view;
  const PackedMatrix* packed;
  Encoding encoding;
  int64_t start, batch;
  AxisWalk outer, depth;
  bool along_depth, aligned;
};

// A contraction as the kernel sees it. Stores run along the kernel's columns, so where the output is
// contiguous along the job's rows, the two operands change places.
class Plan {
 public:
  Plan(Stream& stream, const Contraction& job, bool swapped)
      : stream_(stream),
        job_(job),
        compute_(job.sum_dtype()),
        factors_(factor_dtype(stream.device(), job)),
        rows_(swapped ? job.columns : job.rows),
        columns_(swapped ? job.rows : job.columns),
        first_(job.a, compute_, job.a_start, &Axis::a, job.batch, job.rows, job.depth, 0),
        second_(job.b, compute_, job.b_start, &Axis::b, job.batch, job.columns, job.depth, job.window.rank,
                job.packed),
        left_(swapped ? second_ : first_),
        right_(swapped ? first_ : second_),
        size_{job.batch.size, count_of(rows_), count_of(columns_), count_of(job.depth)} {}

  int choose_tile() const {
    Device& device = stream_.device();
    const auto likeliest = [&] { return promising_tiles(device, factors_, size_)[0]; };
    if (device.info().is_cpu || Tuner::forced >= 0 || size_.work() < Tuner::least_work) return likeliest();
    Key layout;
    layout.add(static_cast<uint64_t>(factors_)).add(left_.layout()).add(right_.layout());
    if (job_.dots_bytes) layout.add(1);
    LayoutHistory& history = history_of(device, layout);
    if (left_.is_matrix() && right_.is_matrix() && !Rehearsal::is_on() && history.sizes_begin_to_vary(size_))
      compile_all_tiles();
    if (!device.tuner().enabled()) return likeliest();
    const ShapeClass shape_class{layout, {size_.batch, size_.rows, size_.columns, size_.depth}};
    const auto rank = [&] {
      const uint32_t preferred = device.info().compiles_in_parallel ? 0 : history.compiled_tiles.load();
      const Candidates ranked = promising_tiles(device, factors_, size_, preferred);
      history.compiled_tiles |= 1U << ranked[0];
      return ranked;
    };
    return device.tuner().choose(stream_, kernel_file, shape_class, rank, [&] {
      const auto scratch = std::make_shared<Scratch>(stream_, job_.out.dtype, Dims{job_.out.span()});
      return [this, scratch, &history](int tile) {
        history.compiled_tiles |= 1U << tile;
        run(tile_at(tile), scratch->address);
      };
    });
  }

  // Says whether it has done the epilogue.
  bool run(const Tile& tile, Address destination) const {
    Schedule schedule = schedule_for(stream_.device(), tile, factors_, size_);
    const int64_t block_size = int64_t{tile.rows} * tile.columns;
    const Workspace parts(stream_, compute_, schedule.splits * schedule.split_blocks * block_size);
    if (!parts)
      schedule = {schedule.row_blocks, schedule.column_blocks, schedule.whole_blocks + schedule.split_blocks};
    const View part_sums = parts ? View(*parts) : View::contiguous(0, compute_, {0});

    const bool has_epilogue = job_.epilogue != nullptr && job_.epilogue->sums == destination &&
                              (schedule.whole_blocks == 0 || suits_an_epilogue(tile));

    Launch launch(stream_, kernel_file, "contraction");
    launch.group_size(tile.group_size(), tile.resident_groups).define("TILE_DEPTH", tile.depth);
    launch.define("THREAD_ROWS", tile.thread_rows).define("THREAD_COLUMNS", tile.thread_columns);
    launch.define(inner_product_for(tile), 1);
    if (tile.on_matrix_units) declare_matrix_units(launch, stream_.device(), factors_);
    if (tile.on_matrix_units && right_.has_whole_runs()) launch.define("READS_WHOLE_RUNS", 1);
    declare_byte_dots(launch, stream_.device(), job_);
    left_.declare(launch, a_names, tile.rows);
    right_.declare(launch, b_names, tile.columns);
    declare_output(launch, destination, schedule);
    if (has_epilogue && schedule.whole_blocks > 0) job_.epilogue->declare(launch);
    launch.output("parts", part_sums);
    launch.indices("origins", job_.window.origins.data(), max_window_rank);
    launch.indices("extents", job_.window.extents.data(), max_window_rank);
    launch.index("depth", size_.depth).index("share", schedule.share).work(size_.work());
    const Grid grid{schedule.whole_blocks + schedule.splits * schedule.split_blocks};
    // A driver may allow a kernel with many registers too few threads.
    const Tile& small = tile_at(small_tile(stream_.device(), factors_));
    if (tile.group_size() <= small.group_size()) {
      launch.run(grid);
    } else if (!attempt({ErrorKind::unsupported}, [&] { launch.expect_refusal().run(grid); })) {
      return run(small, destination);
    }
    if (schedule.splits == 0 && !Rehearsal::is_on()) return has_epilogue;

    const int64_t lanes = std::min<int64_t>(ceil_power_of_two(schedule.splits / 8), 32);
    Launch merge(stream_, "ops/matmul/merge.kernel", "contraction_merge");
    declare_output(merge, destination, schedule);
    if (has_epilogue) job_.epilogue->declare(merge);
    merge.input("parts", part_sums).indices("tile", {tile.rows, tile.columns});
    merge.index("splits", schedule.splits).scalar("lane_bits", Dtype::i32, ceil_log2(lanes));
    merge.run_threads(std::max<int64_t>(schedule.split_blocks, 1) * block_size / 4 * lanes);
    return has_epilogue;
  }

 private:
  // Later lengths of a sequence must not wait for a compile.
  void compile_all_tiles() const {
    for (const int tile : fitting_tiles(stream_.device(), factors_))
      Rehearsal::attempt(Rehearsal::Need::now, [&] { run(tile_at(tile), job_.out.address); });
    Rehearsal::finish();
  }

  // For output.kernel.
  void declare_output(Launch& launch, Address destination, const Schedule& schedule) const {
    View out = job_.out;
    out.address = destination;
    const AxisWalk rows(rows_, {&Axis::out, &Axis::addend}, 0),
        columns(columns_, {&Axis::out, &Axis::addend}, 0);
    const int64_t out_batch = size_.batch > 1 ? job_.batch.out : 0;
    launch.type("T", compute_).output("out", out).walk("rows", rows).walk("columns", columns);
    launch.flag("out_quads", out.is_quad_aligned() && columns.has_quads(0) && rows.keeps_quads_aligned(0) &&
                                 out_batch % 4 == 0);
    launch.input("addend", job_.addend ? *job_.addend : job_.a).flag("has_addend", job_.addend.has_value());
    launch.scalar("alpha", compute_, job_.alpha).scalar("beta", compute_, job_.beta);
    launch.index("out_batch", out_batch).index("addend_batch", job_.batch.addend);
    launch.index("row_count", size_.rows).index("column_count", size_.columns);
    launch.index("row_blocks", schedule.row_blocks).index("column_blocks", schedule.column_blocks);
    launch.index("whole_blocks", schedule.whole_blocks).index("split_blocks", schedule.split_blocks);
  }

  Stream& stream_;
  const Contraction& job_;
  const Dtype compute_;  // of the sums
  const Dtype factors_;
  const Axes &rows_, &columns_;
  const Operand first_, second_;
  const Operand &left_, &right_;
  const ProblemSize size_;
};

}  // namespace

Contraction product_of(const View& out, const View& a, const View& b, const std::optional<View>& addend) {
  Contraction job;
  job.a = a;
  job.b = b;
  job.out = out;
  job.addend = addend;
  const Dims& shape = out.sizes;
  const Dims extra = addend ? addend->strides : Dims::filled(shape.size(), 0);
  const int row = shape.size() - 2, column = row + 1;
  if (row == 1) job.batch = {shape[0], a.strides[0], b.strides[0], out.strides[0], extra[0]};
  job.rows = {{shape[row], a.strides[row], 0, out.strides[row], extra[row]}};
  job.columns = {{shape[column], 0, b.strides[column], out.strides[column], extra[column]}};
  job.depth = {{a.sizes[column], a.strides[column], b.strides[row]}};
  return job;
}

void contract(Stream& stream, const Contraction& contraction) {
  require(contraction.accumulator || contraction.a.dtype == contraction.b.dtype,
          "expected both operands to have the same dtype, but got ", contraction.a.dtype, " and ",
          contraction.b.dtype);
  if (contraction.batch.size * count_of(contraction.rows) * count_of(contraction.columns) == 0) return;
  if (suits_tiny_products(contraction)) return multiply_tiny(stream, contraction);
  Contraction job = contraction;
  join_bytes(stream.device(), job);
  if (suits_matvec(job)) return matvec(stream, job);
  if (stays_inside(job)) job.window = {};
  order_by(job.rows, &Axis::out);
  order_by(job.columns, &Axis::out);
  order_by(job.depth, &Axis::b);
  const Axis &row = job.rows.back(), &column = job.columns.back();
  const Plan plan(stream, job, row.size > 1 && column.size > 1 && row.out < column.out);
  if (plan.run(tile_at(plan.choose_tile()), job.out.address)) job.epilogue->is_done = true;
}

}  // namespace rekindle::ops
