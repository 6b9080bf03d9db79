// Boxes, and operators that read an image at places that data gives.
#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

// The lower corner and then the upper one.
Tensor corners_of(const Tensor& boxes, bool are_centred) {
  const Tensor first = slice(boxes, -1, 0, 2), second = slice(boxes, -1, 2, 4);
  if (are_centred) return concatenate({first - second * 0.5, first + second * 0.5}, -1);
  return concatenate({pointwise("minimum", {first, second}), pointwise("maximum", {first, second})}, -1);
}

Results suppress(const Call& call) {
  const Tensor scores = call[1];
  const Number most = call[2] ? read_one(call[2]) : 0;
  if (is_empty(scores) || holds(most <= 0)) return Tensor(Dtype::i64, {0, 3});
  const auto passes = [&](const Tensor& given) {
    return call[4] ? reshape(call[4], {}) < given : full(given.shape(), Dtype::b8, 1);
  };
  // Few boxes pass the threshold. Their count is rounded up on the device, so that the next image's may be
  // the same.
  constexpr int fewest = 256;
  const Tensor passing = reduce("max", reduce("sum", passes(scores), {2}, false, Dtype::i32), {0, 1});
  const Number count =
      smaller(larger(read_one((passing + (fewest - 1)) / fewest), 1) * fewest, scores.size(2));
  const Tensors best =
      Trace::current().add({"sort", {scores}, {{"dim", 2}, {"count", count}, {"descending", 1}}});
  const Tensor images = reshape(arange(scores.size(0)), {scores.size(0), 1, 1});
  const Tensor boxes = index(corners_of(call[0], call->flag("center_point_box")), {images, best[1]});
  const Tensor kept =
      add({"suppress", {boxes}, {{"overlap", call[3] ? read_one(call[3]) : 0}}}) & passes(best[0]);
  const Tensor ranks = add({"cumulative_sum", {kept}, {{"dim", 2}}, Dtype::i32});
  const Tensor places = nonzero(kept & (ranks <= smaller(most, count)));
  const Tensor numbers = index(best[1], {select(places, 1, 0), select(places, 1, 1), select(places, 1, 2)});
  return concatenate({slice(places, 1, 0, 2), unsqueeze(numbers, 1)}, 1);
}

Results align_regions(const Call& call) {
  const Tensor regions =
      concatenate({unsqueeze(cast(call[2], widened(call[1]).dtype()), 1), widened(call[1])}, 1);
  const bool is_aligned = call->word("coordinate_transformation_mode", "output_half_pixel") == "half_pixel";
  return add({"pool_regions",
              {call[0], regions},
              {{"mode", "sampled"},
               {"scale", call->real("spatial_scale", 1)},
               {"samples", call->integer("sampling_ratio", 0)},
               {"aligned", is_aligned ? 1 : 0}},
              {},
              Shape{regions.size(0), call[0].size(1), call->integer("output_height", 1),
                    call->integer("output_width", 1)}});
}

Results sample_grid(const Call& call) {
  std::string mode = call->word("mode", "linear");
  if (mode.rfind("bi", 0) == 0) mode.erase(0, 2);  // its spelling before opset 20
  const Tensor image = widened(call[0]);
  return cast(add({"grid_sample",
                   {image, cast(call[1], image.dtype())},
                   {{"mode", mode},
                    {"outside", call->word("padding_mode", "zeros")},
                    {"align_corners", call->integer("align_corners", 0)}}}),
              call[0].dtype());
}

const char* objection_to_grid(const Node& node) {
  const int rank = node.inputs[0].rank();
  const bool is_cubic = node.word("mode", "linear").find("cubic") != std::string::npos;
  if (is_integer(*node.inputs[0].dtype)) return "integers";
  return rank == 4 || node.version < 20 || (!is_cubic && (rank == 5 || rank == 0)) ? nullptr
                                                                                   : "its dimensions";
}

const MappingTable detection{
    {.op = "NonMaxSuppression",
     .attributes = "center_point_box",
     .translate = suppress,
     .sizes_depend_on_data = true},
    {"RoiAlign",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     align_regions,
     [](const Node& node) { return node.word("mode", "avg") == "avg" ? nullptr : "the largest sample"; }},
    {"GridSample", "align_corners mode padding_mode", sample_grid, objection_to_grid},
};

}  // namespace
}  // namespace rekindle::onnx
