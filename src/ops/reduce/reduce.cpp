#include "ops/reduce/reduce.h"

#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr int64_t largest_state_bytes = 32;

// How the threads of one launch share the work.
struct Division {
  int64_t lanes = 1;   // threads for each output
  int64_t groups = 1;  // across the outputs
  int64_t splits = 1;  // across the reduced elements
  int64_t share = 0;   // reduced elements in each split
};

Division divide(int64_t outputs, int64_t length, bool columns, int64_t wanted_groups) {
  constexpr int64_t threads = default_group_size;
  const int64_t slots_needed = ceil_power_of_two(ceil_div(outputs, columns ? 4 : 1));
  const int64_t useful_lanes = ceil_power_of_two(ceil_div(length, 4));
  Division division;
  if (columns) {
    // 32 quads make a full memory transaction. With outputs enough to fill the device, take more.
    const int64_t slots = std::clamp<int64_t>(slots_needed / ceil_power_of_two(wanted_groups), 32, threads);
    division.lanes = std::min(threads / std::min(slots, slots_needed), useful_lanes);
  } else {
    const bool plenty = outputs * 32 >= wanted_groups * threads;
    division.lanes =
        std::min(useful_lanes, plenty ? std::clamp<int64_t>(useful_lanes / 4, 32, threads) : threads);
  }
  division.groups = ceil_div(outputs, threads / division.lanes * (columns ? 4 : 1));
  // Split to fill the device, and to keep a thread's serial sum short enough to stay accurate.
  const int64_t per_lane = ceil_div(length, division.lanes);
  const int64_t to_fill = std::min(wanted_groups / division.groups, per_lane / (columns ? 8 : 32));
  const int64_t splits = std::clamp<int64_t>(std::max(to_fill, per_lane / 2048), 1, 4096);
  division.share = round_up(std::max<int64_t>(ceil_div(length, splits), 1), 4);
  division.splits = std::max<int64_t>(ceil_div(length, division.share), 1);
  return division;
}

Dtype accumulator_for(const Reduction& reduction, Dtype compute) {
  if (reduction.accumulator == Reduction::Accumulator::boolean) return Dtype::b8;
  return reduction.accumulator == Reduction::Accumulator::real ? real_part_of(compute) : compute;
}

}  // namespace

Dims reduced_shape(const Dims& sizes, DimSet dims) {
  Dims shape;
  for (int d = 0; d < sizes.size(); ++d) {
    if ((dims >> d & 1) == 0) shape.push_back(sizes[d]);
  }
  return shape;
}

void reduce(Stream& stream, const Reduction& reduction, const View& input, DimSet dims,
            const FixedVector<View, 2>& outputs, Dtype compute, const Scalar& parameter) {
  if (is_complex(compute) && !reduction.takes_complex) {
    fail(ErrorKind::unsupported, "\"", reduction.name, "\" not implemented for '", compute, "'");
  }
  Walk kept(reduced_shape(input.sizes, dims)), along(reduced_shape(input.sizes, ~dims));
  kept.add(reduced_shape(input.strides, dims));
  along.add(reduced_shape(input.strides, ~dims));
  for (const View& output : outputs) {
    require(output.sizes == kept.sizes, reduction.name, ": the output has the shape ", output.sizes, ", not ",
            kept.sizes);
    kept.add(output.strides);
  }
  const int64_t count = kept.count(), length = along.count();
  if (count == 0) return;
  kept.sort().coalesce();
  if (reduction.kind != Reduction::Kind::position) along.sort();
  along.coalesce();

  const bool columns = count > 1 && std::abs(kept.forms[0].back()) < std::abs(along.forms[0].back());
  const Walk &inner = columns ? kept : along, &outer = columns ? along : kept;
  const bool quads = input.is_quad_aligned() && inner.has_quads(0) && outer.keeps_quads_aligned(0);
  const int64_t wanted_groups = int64_t{8} * stream.device().capabilities().compute_units;
  const Division first = divide(count, length, columns, wanted_groups);
  const Scratch workspace(stream, Dtype::u8,
                          {first.splits > 1 ? first.splits * count * largest_state_bytes : 0});

  const auto launch = [&](const Division& division, int64_t elements, bool merging) {
    Launch pass(stream, "ops/reduce/reduce.kernel", reduction.name);
    pass.define("KIND", static_cast<int>(reduction.kind))
        .define("COLUMNS", columns)
        .define("OUTPUTS", outputs.size());
    pass.define_text("IDENTITY", reduction.identity).define_text("COMBINE", reduction.combine);
    pass.define_text("MAP", reduction.map).define_text("FINISH", reduction.finish);
    pass.type("T", compute)
        .type("Real", real_part_of(compute))
        .type("A", accumulator_for(reduction, compute));
    pass.input("input", input).output("workspace", workspace).output("out0", outputs[0]);
    if (outputs.size() > 1) pass.output("out1", outputs[1]);
    pass.walk("kept", kept).walk("along", along).scalar("parameter", real_part_of(compute), parameter);
    pass.index("outputs", count).index("length", elements).index("share", division.share);
    pass.scalar("lane_bits", Dtype::i32, ceil_log2(division.lanes))
        .flag("quads", quads)
        .flag("merging", merging);
    pass.run({division.groups, division.splits});
  };
  launch(first, length, false);
  if (first.splits == 1) return;
  Division merge = divide(count, first.splits, columns, wanted_groups);
  merge.splits = 1;
  merge.share = first.splits;
  launch(merge, first.splits, true);
}

}  // namespace rekindle::ops
