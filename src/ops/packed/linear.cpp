// Chooses how to multiply by packed weights: streaming them, through the GEMM's loader, or widened.
#include "ops/matmul/contraction.h"
#include "ops/matmul/library_choice.h"
#include "ops/matmul/matmul.h"
#include "ops/packed/packed.h"
#include "runtime/workspace.h"

namespace rekindle::ops {
namespace {

constexpr int64_t most_streamed_inputs = 16;
constexpr int64_t staged_inputs = 4096;  // floats in local memory

struct Job {
  Stream& stream;
  const View& input;
  const PackedMatrix& weights;
  const std::optional<View>& bias;
  bool transposed;

  void stream_weights(const View& out) const {
    const driver::Capabilities& can = stream.device().capabilities();
    const int64_t count = input.sizes[0], vectors = count == 1 ? 1 : 4, passes = ceil_div(count, vectors);
    const int64_t span = staged_inputs / vectors, units = ceil_div(std::min(weights.columns(), span), 32);
    // A thread's rows share each read of the inputs, and cost registers.
    const int registers = can.unit.thread_registers;
    int64_t rows = count == 1 ? (registers >= 128 ? 2 : 1) : (registers > 128 ? 4 : 1);
    if (weights.is_ragged() || stream.device().info().is_cpu) rows = 1;
    int64_t lanes = std::clamp<int64_t>(ceil_power_of_two(units / 2), 4, 16);
    const auto groups = [&] { return ceil_div(weights.rows(), default_group_size / lanes * rows) * passes; };
    const auto is_idle = [&] { return groups() < 3 * can.compute_units; };
    if (is_idle() && lanes < units) lanes *= 2;
    if (is_idle()) rows = 1;
    while (is_idle() && lanes < units) lanes *= 2;
    if (Tuner::forced >= 0) rows = 1 << Tuner::forced % 3;

    Launch launch(stream, "ops/packed/few_inputs.kernel", "packed_matvec");
    launch.group_size(default_group_size, count == 1 ? 4 : 2);
    weights.declare(launch);
    launch.type("F", Dtype::f32).define("VECTORS", vectors).define("ROWS", rows).define("SPAN", span);
    launch.read_only("input", input).indices("input_strides", input.strides).index("vectors", count);
    launch.flag("input_quads", !weights.is_ragged() && input.is_quad_aligned() && input.strides[1] == 1 &&
                                   (count == 1 || input.strides[0] % 4 == 0));
    launch.read_only("bias", bias.value_or(input)).flag("has_bias", bias.has_value());
    launch.index("bias_stride", bias ? bias->strides[0] : 0).output("out", out);
    launch.index("passes", passes).scalar("lane_bits", Dtype::i32, ceil_log2(lanes));
    launch.work(work()).run({groups()});
  }

  // The right factor, for dense rows of the weights.
  View factor(const View& rows) const { return transposed ? rows : rows.transposed(0, 1); }

  void through_the_loader(const View& out) const {
    const View as_if_dense = View::contiguous(0, Dtype::u8, {weights.rows(), weights.columns()});
    const auto addend = bias ? std::optional(bias->expanded(out.sizes)) : std::nullopt;
    Contraction job = product_of(out, input, factor(as_if_dense), addend);
    job.b = weights.bytes();
    job.packed = &weights;
    job.accumulator = Dtype::f32;
    contract(stream, job);
  }

  // How many rows to widen at once. If they are the depth, a sum of parts would be rounded again and again.
  int64_t slab() const {
    const int64_t row_bytes = std::max<int64_t>(weights.columns(), 1) * size_of(input.dtype);
    const int64_t slabs =
        transposed ? 1 : ceil_div(weights.rows() * row_bytes, workspace_limit(stream.device()));
    return std::min(round_up(ceil_div(weights.rows(), slabs), 256), weights.rows());
  }

  void widened(const View& out) const {
    const Scratch dense(stream, input.dtype, {slab(), weights.columns()});
    if (transposed) {
      unpack(stream, dense, weights);
      return matmul(stream, out, input, dense, bias);
    }
    for (int64_t first = 0; first < weights.rows(); first += dense.sizes[0]) {
      const auto part = [&](const View& whole, int dim, int64_t start) {
        View view = whole.shifted(start * whole.strides[dim]);
        view.sizes[dim] = std::min(dense.sizes[0], weights.rows() - first);
        return view;
      };
      unpack(stream, part(dense, 0, 0), weights, std::nullopt, first);
      matmul(stream, part(out, 1, first), input, factor(part(dense, 0, 0)),
             bias ? std::optional(part(*bias, 0, first)) : std::nullopt);
    }
  }

  // With many inputs widening costs little beside the product, and lets a vendor's library multiply.
  void tiled(const View& out) const {
    constexpr int directly = 0, after_widening = 1;
    Tuner& tuner = stream.device().tuner();
    const int64_t dense_bytes = weights.rows() * weights.columns() * size_of(input.dtype);
    const bool has_room = !transposed || dense_bytes <= workspace_limit(stream.device());
    int method = directly;
    if (tuner.enabled() && Tuner::forced < 0 && work() >= Tuner::least_work &&
        input.sizes[0] > most_streamed_inputs && has_room) {
      Key kind;
      kind.add(weights.kind()).add(static_cast<uint64_t>(input.dtype)).add(transposed ? 1 : 0);
      kind.add(may_use_library(stream, work()) ? 1 : 0);
      const auto plan = [&] {
        const auto scratch = std::make_shared<Scratch>(stream, out.dtype, out.sizes);
        return [this, scratch](int each) {
          each == directly ? through_the_loader(*scratch) : widened(*scratch);
        };
      };
      method = tuner.choose(
          stream, "ops/packed/unpack.kernel", {kind, {input.sizes[0], weights.rows(), weights.columns()}},
          [] {
            return Candidates{directly, after_widening};
          },
          plan);
    }
    if (method == directly || !attempt({ErrorKind::out_of_memory}, [&] { widened(out); }))
      through_the_loader(out);
  }

  double work() const {
    return static_cast<double>(input.sizes[0]) * static_cast<double>(weights.rows() * weights.columns());
  }
};

}  // namespace

Dims packed_linear_shape(const View& input, const PackedMatrix& weights, const std::optional<View>& bias,
                         bool transposed) {
  const int64_t depth = transposed ? weights.rows() : weights.columns();
  const int64_t width = transposed ? weights.columns() : weights.rows();
  require(is_floating(input.dtype) && !is_float8(input.dtype), "packed weights cannot multiply ",
          input.dtype);
  require(input.rank() == 2 && input.sizes[1] == depth, "an input of shape ", input.sizes,
          " does not suit packed weights that take ", depth, " features");
  if (bias) {
    require(bias->dtype == input.dtype && bias->sizes == Dims{width}, "expected a bias of ", width, " ",
            input.dtype, " elements, but got ", bias->dtype, " of shape ", bias->sizes);
  }
  return {input.sizes[0], width};
}

void packed_linear(Stream& stream, const View& out, const View& input, const PackedMatrix& weights,
                   const std::optional<View>& bias, bool transposed) {
  if (out.count() == 0) return;
  const Job job{stream, input, weights, bias, transposed};
  if (input.dtype == Dtype::f64) return job.widened(out);
  if (!transposed && input.sizes[0] <= most_streamed_inputs) return job.stream_weights(out);
  job.tiled(out);
}

}  // namespace rekindle::ops
