#include "ops/reduce/reduce.h"

#include "ops/reduce/lanes.h"

namespace rekindle::ops {

Dtype accumulator_for(const Reduction& reduction, Dtype compute) {
  if (reduction.accumulator == Reduction::Accumulator::boolean) return Dtype::b8;
  return reduction.accumulator == Reduction::Accumulator::real ? real_part_of(compute) : compute;
}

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
  constexpr int resident_groups =
      4;  // with all their loads in flight; more would leave a partial second wave
  Lanes lanes{Walk(reduced_shape(input.sizes, dims)), Walk(reduced_shape(input.sizes, ~dims)),
              resident_groups, reduction.kind == Reduction::Kind::fold ? 4 : 32};
  Walk &kept = lanes.kept, &along = lanes.along;
  kept.add(reduced_shape(input.strides, dims));
  along.add(reduced_shape(input.strides, ~dims));
  for (const View& output : outputs) {
    require(output.sizes == kept.sizes, reduction.name, ": the output has the shape ", output.sizes, ", not ",
            kept.sizes);
    kept.add(output.strides);
  }
  if (kept.count() == 0) return;
  kept.sort().coalesce();
  if (reduction.kind != Reduction::Kind::position) along.sort();
  along.coalesce();

  lanes.run(stream, "ops/reduce/reduce.kernel", reduction.name, largest_state_bytes, [&](Launch& pass) {
    pass.define("KIND", static_cast<int>(reduction.kind)).define("OUTPUTS", outputs.size());
    pass.define_text("IDENTITY", reduction.identity).define_text("COMBINE", reduction.combine);
    pass.define_text("MAP", reduction.map).define_text("FINISH", reduction.finish);
    pass.type("T", compute)
        .type("Real", real_part_of(compute))
        .type("A", accumulator_for(reduction, compute));
    pass.input("input", input).output("out0", outputs[0]);
    if (outputs.size() > 1) pass.output("out1", outputs[1]);
    pass.scalar("parameter", real_part_of(compute), parameter);
    pass.flag("quads", input.is_quad_aligned() && lanes.has_quads(0));
  });
}

}  // namespace rekindle::ops
