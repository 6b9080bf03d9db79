#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

// The result, the means and the reciprocal deviations.
Tensors normalize(const Tensor& x, int64_t first_axis, double epsilon, const Tensor& scale = {},
                  const Tensor& bias = {}) {
  const int axis = x.axis(first_axis);
  const Shape row = x.sizes(axis, x.rank());
  const auto fills_a_row = [&](const Tensor& parameter) {
    return !parameter || (parameter.dtype() == x.dtype() && parameter.rank() == x.rank() - axis &&
                          holds(parameter.count() == product(row)));
  };
  const bool is_direct = fills_a_row(scale) && fills_a_row(bias);
  Tensors results = Trace::current().add({"layer_norm",
                                          is_direct ? Tensors{x, scale, bias} : Tensors{x},
                                          {{"dim", axis}, {"epsilon", epsilon}}});
  if (!is_direct) results[0] = plus(times(results[0], scale), bias);
  return results;
}

// The result, and the reciprocals of the roots.
Tensors divide_by_root_mean_square(const Tensor& x, int64_t first_axis, double epsilon, const Tensor& scale) {
  const Tensor wide = widened(x);
  const Tensor factor = pointwise(
      "rsqrt", {reduce("mean", wide * wide, axes_between(x.axis(first_axis), x.rank()), true) + epsilon});
  return {cast(wide * factor * scale, scale.dtype()), factor};
}

Tensors as_declared(const Call& call, Tensors results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (call->has_output(i)) results[i] = cast(results[i], *call->outputs[i].dtype);
  }
  return results;
}

Results layer_norm(const Call& call) {
  return as_declared(
      call, normalize(call[0], call->integer("axis", -1), call->real("epsilon", 1e-5F), call[1], call[2]));
}

Results root_mean_square_norm(const Call& call) {
  return as_declared(call, divide_by_root_mean_square(call[0], call->integer("axis", -1),
                                                      call->real("epsilon", 1e-5F), call[1]));
}

// In the form that folding moves into a convolution.
Tensor scale_channels(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const auto by_channel = [&](const Tensor& vector) {
    return along(vector, std::min(x.rank() - 1, 1), x.rank());
  };
  return cast(pointwise("addcmul", {by_channel(shift), x, by_channel(scale)}, {1}), x.dtype());
}

Results batch_norm(const Call& call) {
  const Tensor scale =
      widened(call[1]) * pointwise("rsqrt", {widened(call[4]) + call->real("epsilon", 1e-5F)});
  return scale_channels(call[0], scale, widened(call[2]) - scale * call[3]);
}

const char* objection_to_batch_norm(const Node& node) {
  if (node.flag("training_mode") || node.outputs.size() > 1) return "it is training";
  return node.integer("spatial", 1) == 1 ? nullptr : "statistics for each pixel";
}

Results group_norm(const Call& call) {
  const Tensor x = call[0];
  const Number groups = call->has("num_groups") ? call->integer("num_groups") : call[1].size(0);
  const Tensor rows = reshape(x, {x.size(0), groups, product(x.sizes(1, x.rank())) / groups});
  const Tensor plain = normalize(rows, 2, call->real("epsilon", 1e-5F))[0];
  // Before opset 21, a group shares its parameters.
  if (call->version < 21) return reshape(scale_channels(plain, call[1], call[2]), x.shape());
  return scale_channels(reshape(plain, x.shape()), call[1], call[2]);
}

Results norm_across_channels(const Call& call) {
  const Tensor x = widened(call[0]), squares = move_axis(x * x, 1, -1);
  const int64_t size = call->integer("size");
  const Tensor windows = add(
      {"unfold", {pad(squares, {(size - 1) / 2}, {size / 2})}, {{"dim", -1}, {"size", size}, {"step", 1}}});
  const Tensor means = move_axis(reduce("mean", windows, {-1}), -1, 1);
  const Tensor base = means * call->real("alpha", 1e-4F) + call->real("bias", 1);
  return cast(x * pointwise("pow", {base, -call->real("beta", 0.75)}), call[0].dtype());
}

Results unit_norm(const Call& call) {
  const Tensor x = widened(call[0]);
  const Integers axes{call->integer("axis", -1)};
  const Tensor norm = call->integer("p", 2) == 1 ? reduce("sum", pointwise("abs", {x}), axes, true)
                                                 : pointwise("sqrt", {reduce("sum", x * x, axes, true)});
  return cast(where(equal(norm, 0), 0, x / norm), call[0].dtype());
}

Results skip_norm(const Call& call) {
  const bool is_simplified = call->op != "com.microsoft.SkipLayerNormalization";
  const double epsilon = call->real("epsilon", 1e-12F);
  const Tensor sum = plus(call[0] + call[1], call[is_simplified ? 3 : 4]);
  return Tensors{is_simplified ? divide_by_root_mean_square(sum, -1, epsilon, call[2])[0]
                               : normalize(sum, -1, epsilon, call[2], call[3])[0],
                 {},
                 {},
                 sum};
}

const char* objection_to_skip_norm(const Node& node) {
  return node.has_output(1) || node.has_output(2) ? "its statistics" : nullptr;
}

Results embed_and_normalize(const Call& call) {
  const Tensor words = call[0], mask = call[7];
  Tensor sum = take(call[2], 0, words) + take(call[3], 0, call[8] ? call[8] : arange(words.size(1)));
  if (call[1]) sum = sum + take(call[4], 0, call[1]);
  const Tensor lengths =
      mask ? reduce("sum", equal(mask, 1), {1}, false, Dtype::i32) : full({words.size(0)}, Dtype::i32, 0);
  return Tensors{normalize(sum, -1, call->real("epsilon", 1e-12F), call[5], call[6])[0], lengths, sum};
}

const MappingTable norms{
    {"BatchNormalization", "epsilon momentum spatial training_mode", batch_norm, objection_to_batch_norm},
    {"InstanceNormalization", "epsilon", group_norm},
    {"GroupNormalization", "epsilon num_groups stash_type", group_norm},
    {"LayerNormalization", "axis epsilon stash_type", layer_norm},
    {"RMSNormalization", "axis epsilon stash_type", root_mean_square_norm},
    {"SimplifiedLayerNormalization", "axis epsilon stash_type", root_mean_square_norm},
    {"LRN", "alpha beta bias size", norm_across_channels},
    {"LpNormalization", "axis p", unit_norm},
    {"com.microsoft.SkipLayerNormalization", "epsilon", skip_norm, objection_to_skip_norm, 5},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon", skip_norm, objection_to_skip_norm, 4},
    {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", embed_and_normalize, nullptr, 9},
};

}  // namespace
}  // namespace rekindle::onnx
