#include "ops/resample/resample.h"

#include "torch/ops/batches.h"
#include "torch/ops/resample.generated.h"

namespace rekindle::adapter {
namespace {

using c10::IntArrayRef;
using Edge = ops::Padding::Mode;
using Filter = ops::Interpolation::Mode;

template <class Resampling>
void forward(const Resampling& resampling, const Tensor& output, const Tensor& input) {
  resampling.run(stream_of(input), ops::Pass::forward, view_of(output), view_of(input));
}

template <class Resampling>
void backward(const Resampling& resampling, const Tensor& input_gradient, const Tensor& gradient) {
  resampling.run(stream_of(gradient), ops::Pass::backward, view_of(input_gradient), view_of(gradient));
}

// Torch lists both amounts of each dimension, the last dimension first.
ops::Padding padded(Edge edge, IntArrayRef amounts) {
  ops::Padding padding{edge, {}};
  for (size_t i = 0; i < amounts.size(); i += 2) padding.before.insert(0, amounts[i]);
  return padding;
}

// For the operators that are not structured.
template <int Rank>
Dims padded_shape(Edge edge, const Tensor& input, IntArrayRef amounts) {
  TORCH_CHECK(amounts.size() == 2 * Rank, "padding size is expected to be ", 2 * Rank,
              ", but got: ", amounts.size());
  require_batch_of(Rank + 1, input);
  Dims shape = dims_of(input.sizes());
  for (int d = 0; d < Rank; ++d) {
    int64_t& size = shape[shape.size() - 1 - d];
    const int64_t before = amounts[2 * d], after = amounts[2 * d + 1];
    TORCH_CHECK(edge != Edge::reflect || std::max(before, after) < size,
                "Padding size should be less than the corresponding input dimension, but got: padding ",
                amounts, " of input ", input.sizes());
    size += before + after;
  }
  TORCH_CHECK(*std::max_element(shape.end() - Rank, shape.end()) >= 1, "input ", input.sizes(),
              " is too small. Calculated output: ", shape);
  return shape;
}

Tensor in_format_of(const Tensor& input, IntArrayRef sizes) {
  return new_tensor(sizes, input.options().memory_format(input.suggest_memory_format()));
}

template <int Rank>
Tensor pad_backward(Edge edge, const Tensor& gradient, const Tensor& input, IntArrayRef amounts) {
  const Dims shape = padded_shape<Rank>(edge, input, amounts);
  TORCH_CHECK(gradient.sizes() == sizes_of(shape), "padding: expected a gradient of shape ", shape,
              ", but got ", gradient.sizes());
  Tensor input_gradient = in_format_of(input, input.sizes());
  backward(padded(edge, amounts), input_gradient, gradient);
  return input_gradient;
}

OPERATOR(reflection_pad2d) {
  Tensor output = in_format_of(self, sizes_of(padded_shape<2>(Edge::reflect, self, padding)));
  forward(padded(Edge::reflect, padding), output, self);
  return output;
}

STRUCTURED(reflection_pad1d) { forward(padded(Edge::reflect, padding), out, self); }
STRUCTURED(reflection_pad1d_backward) { backward(padded(Edge::reflect, padding), grad_input, grad_output); }
OPERATOR(reflection_pad2d_backward) { return pad_backward<2>(Edge::reflect, grad_output, self, padding); }
STRUCTURED(reflection_pad3d) { forward(padded(Edge::reflect, padding), out, self); }
STRUCTURED(reflection_pad3d_backward) { backward(padded(Edge::reflect, padding), grad_input, grad_output); }
STRUCTURED(replication_pad1d) { forward(padded(Edge::replicate, padding), out, self); }
STRUCTURED(replication_pad1d_backward) {
  backward(padded(Edge::replicate, padding), grad_input, grad_output);
}
STRUCTURED(replication_pad2d) { forward(padded(Edge::replicate, padding), out, self); }
OPERATOR(replication_pad2d_backward) { return pad_backward<2>(Edge::replicate, grad_output, self, padding); }
STRUCTURED(replication_pad3d) { forward(padded(Edge::replicate, padding), out, self); }
OPERATOR(replication_pad3d_backward) { return pad_backward<3>(Edge::replicate, grad_output, self, padding); }

using Resize = ops::Interpolation;

Resize nearest_resize(Filter filter, const Tensor& images, const decltype(Resize::factors)& factors) {
  const auto format = images.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::ChannelsLast3d;
  const bool has_wide_pixels = images.is_contiguous(format) && images.size(1) > 3;
  return {filter, false, factors,
          has_wide_pixels ? Resize::Convention::torch_channels_last : Resize::Convention::torch};
}

STRUCTURED(upsample_nearest1d) { forward(Resize{Filter::nearest, false, {scales}}, out, self); }
STRUCTURED(upsample_nearest1d_backward) {
  backward(Resize{Filter::nearest, false, {scales}}, grad_input, grad_output);
}
STRUCTURED(upsample_nearest2d) {
  forward(nearest_resize(Filter::nearest, self, {scales_h, scales_w}), out, self);
}
STRUCTURED(upsample_nearest2d_backward) {
  backward(Resize{Filter::nearest, false, {scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(upsample_nearest3d) {
  forward(nearest_resize(Filter::nearest, self, {scales_d, scales_h, scales_w}), out, self);
}
STRUCTURED(upsample_nearest3d_backward) {
  backward(Resize{Filter::nearest, false, {scales_d, scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(_upsample_nearest_exact1d) { forward(Resize{Filter::nearest_exact, false, {scales}}, out, self); }
STRUCTURED(_upsample_nearest_exact1d_backward) {
  backward(Resize{Filter::nearest_exact, false, {scales}}, grad_input, grad_output);
}
STRUCTURED(_upsample_nearest_exact2d) {
  forward(nearest_resize(Filter::nearest_exact, self, {scales_h, scales_w}), out, self);
}
STRUCTURED(_upsample_nearest_exact2d_backward) {
  backward(Resize{Filter::nearest_exact, false, {scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(_upsample_nearest_exact3d) {
  forward(nearest_resize(Filter::nearest_exact, self, {scales_d, scales_h, scales_w}), out, self);
}
STRUCTURED(_upsample_nearest_exact3d_backward) {
  backward(Resize{Filter::nearest_exact, false, {scales_d, scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(upsample_linear1d) { forward(Resize{Filter::linear, align_corners, {scales}}, out, self); }
STRUCTURED(upsample_linear1d_backward) {
  backward(Resize{Filter::linear, align_corners, {scales}}, grad_input, grad_output);
}
STRUCTURED(upsample_bilinear2d) {
  forward(Resize{Filter::linear, align_corners, {scales_h, scales_w}}, out, self);
}
STRUCTURED(upsample_bilinear2d_backward) {
  backward(Resize{Filter::linear, align_corners, {scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(upsample_trilinear3d) {
  forward(Resize{Filter::linear, align_corners, {scales_d, scales_h, scales_w}}, out, self);
}
STRUCTURED(upsample_trilinear3d_backward) {
  backward(Resize{Filter::linear, align_corners, {scales_d, scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(upsample_bicubic2d) {
  forward(Resize{Filter::cubic, align_corners, {scales_h, scales_w}}, out, self);
}
STRUCTURED(upsample_bicubic2d_backward) {
  backward(Resize{Filter::cubic, align_corners, {scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(_upsample_bilinear2d_aa) {
  forward(Resize{Filter::antialiased_linear, align_corners, {scales_h, scales_w}}, out, self);
}
STRUCTURED(_upsample_bilinear2d_aa_backward) {
  backward(Resize{Filter::antialiased_linear, align_corners, {scales_h, scales_w}}, grad_input, grad_output);
}
STRUCTURED(_upsample_bicubic2d_aa) {
  forward(Resize{Filter::antialiased_cubic, align_corners, {scales_h, scales_w}}, out, self);
}
STRUCTURED(_upsample_bicubic2d_aa_backward) {
  backward(Resize{Filter::antialiased_cubic, align_corners, {scales_h, scales_w}}, grad_input, grad_output);
}

#ifdef REKINDLE_STRUCTURED__upsample_lanczos2d_aa
STRUCTURED(_upsample_lanczos2d_aa) {
  forward(Resize{Filter::lanczos, align_corners, {scales_h, scales_w}}, out, self);
}
#endif
#ifdef REKINDLE_STRUCTURED__upsample_lanczos2d_aa_backward
STRUCTURED(_upsample_lanczos2d_aa_backward) {
  backward(Resize{Filter::lanczos, align_corners, {scales_h, scales_w}}, grad_input, grad_output);
}
#endif
#ifdef REKINDLE_STRUCTURED__upsample_inter_area2d
STRUCTURED(_upsample_inter_area2d) { forward(Resize{Filter::area, false, {scales_h, scales_w}}, out, self); }
#endif

}  // namespace
}  // namespace rekindle::adapter
