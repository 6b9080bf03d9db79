// Operators on boxes, and those that read an image at places that data gives.
#include "graph/call.h"
#include "graph/operators/images.h"
#include "ops/grid_sample/grid_sample.h"
#include "ops/vision/deformable.h"
#include "ops/vision/regions.h"
#include "ops/vision/suppression.h"

namespace rekindle::graph {
namespace {

Tensors grid_sample(Call& call) {
  using ops::GridSample;
  const Tensor &input = call.input(0), &grid = call.input(1);
  require_alike_floats(input, {grid});
  const auto filter = call.choice<GridSample::Filter>("mode", {"linear", "nearest", "cubic"});
  const auto outside = call.choice<GridSample::Outside>("outside", {"zeros", "border", "reflection"});
  const int space = input.rank() - 2;
  require((space == 2 || (space == 3 && filter != GridSample::Filter::cubic)) &&
              grid.rank() == input.rank() && grid.sizes[0] == input.sizes[0] && grid.sizes.back() == space,
          "a grid of shape ", grid.sizes, " cannot sample ", input.sizes);
  Dims shape(grid.sizes.begin(), grid.sizes.end() - 1);
  shape.insert(1, input.sizes[1]);
  const Tensor output = call.output({input.dtype, shape});
  call.builder.routine(
      {output}, {input, grid},
      [=, aligns = call.flag("align_corners")](Stream& stream, const Views& out, const Views& in) {
        GridSample{in[0], in[1], filter, outside, aligns}.forward(stream, out[0]);
      });
  return {output};
}

Tensors pool_regions(Call& call) {
  using Method = ops::RegionPooling::Method;
  const Tensor &images = call.input(0), &regions = call.input(1);
  require_alike_floats(images);
  require_alike_floats(regions);
  const ops::RegionPooling job{call.choice<Method>("mode", {"sampled", "largest", "mean"}),
                               call.flag("position_sensitive"),
                               regions,
                               call.number("scale").real(),
                               std::max<int64_t>(call.integer("samples"), 0),
                               call.flag("aligned")};
  require(job.samples <= limits::region_samples, "it takes ", job.samples, " samples, and the limit is ",
          limits::region_samples);
  require(job.method == Method::sampled || job.position_sensitive == (job.method == Method::mean),
          "the mean depends on the position, and the largest pixel does not");
  const Dims& declared = call.result().sizes;
  require(declared.size() == 4, "it cannot make ", declared);
  const Dims shape = job.output_shape(images.sizes, declared[2], declared[3]);
  Tensors outputs{call.output({images.dtype, shape})};
  if (job.position_sensitive || job.method == Method::largest)
    outputs.push_back(call.output({Dtype::i32, shape}));
  call.builder.routine(outputs, {images, regions}, [job](Stream& stream, const Views& out, const Views& in) {
    ops::RegionPooling placed = job;
    placed.regions = in[1];
    placed.forward(stream, out[0], optional_at(out, 1), in[0]);
  });
  return outputs;
}

Tensors deformable_convolution(Call& call) {
  Tensors operands{call.input(0), call.builder.contiguous(call.input(1)), call.input(2), call.input(3)};
  require_alike_floats(operands[0], {operands[1], operands[2], operands[3], call.optional_input(4)});
  if (const std::optional<Tensor> mask = call.optional_input(4)) operands.push_back(*mask);
  const ops::Convolution convolution = convolution_of(call);
  const auto job_of = [convolution, offset_groups = call.integer("offset_groups")](const Views& in) {
    return ops::DeformableConvolution{convolution, offset_groups, in[0], in[1], in[3], optional_at(in, 4)};
  };
  const Dims shape = job_of({operands.begin(), operands.end()}).output_shape();
  const Dims& weight = operands[1].sizes;
  check_padded(call, operands[0].sizes, convolution.padding);
  check_shape({convolution.groups, weight[1], weight[2], weight[3], shape[2], shape[3]});  // the samples
  require(operands[2].sizes == Dims{shape[1]}, "a bias of shape ", operands[2].sizes, " does not suit ",
          shape);
  const Tensor output = call.output({operands[0].dtype, shape});
  call.builder.routine({output}, operands, [job_of](Stream& stream, const Views& out, const Views& in) {
    job_of(in).forward(stream, out[0], in[2]);
  });
  return {output};
}

// Of lists of boxes, the best first: whether no earlier one that is kept overlaps each too much.
Tensors suppress(Call& call) {
  const Tensor boxes = call.builder.contiguous(call.input(0));
  require_alike_floats(boxes);
  require(boxes.rank() >= 2 && boxes.sizes.back() == 4, "boxes cannot have the shape ", boxes.sizes);
  const Tensor output = call.output({Dtype::b8, {boxes.sizes.begin(), boxes.sizes.end() - 1}});
  call.builder.routine(
      {output}, {boxes},
      [overlap = call.number("overlap").real()](Stream& stream, const Views& out, const Views& in) {
        const int64_t count = out[0].sizes.back();
        for (int64_t first = 0; first < out[0].count(); first += count) {
          ops::suppress_overlaps(stream, View::contiguous(out[0].shifted(first).address, Dtype::b8, {count}),
                                 View::contiguous(in[0].shifted(4 * first).address, in[0].dtype, {count, 4}),
                                 overlap);
        }
      });
  return {output};
}

// clang-format off
const OperatorTable samplings{
    {"grid_sample", 2, 2, "align_corners", "mode outside", grid_sample},
    {"pool_regions", 2, 2, "scale samples aligned position_sensitive", "mode", pool_regions},
    {"suppress", 1, 1, "overlap", "", suppress},
    {"deformable_convolution", 4, 5, "stride padding dilation groups offset_groups", "", deformable_convolution},
};
// clang-format on

}  // namespace
}  // namespace rekindle::graph
