// Kernels for torchvision's operators. The dispatcher keeps them until torchvision defines those, if it ever
// does.
#include <ATen/Context.h>
#include <torch/library.h>

#include "ops/vision/deformable.h"
#include "ops/vision/regions.h"
#include "ops/vision/rotated_boxes.h"
#include "ops/vision/suppression.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

using ops::RegionPooling;
using Method = RegionPooling::Method;
using Pair = std::tuple<Tensor, Tensor>;

bool is_deterministic() { return at::globalContext().deterministicAlgorithms(); }

Tensor nms(const Tensor& boxes, const Tensor& scores, double threshold) {
  TORCH_CHECK(boxes.dim() == 2 && boxes.size(1) == 4,
              "boxes should be a 2d tensor with 4 elements in dimension 1, got ", boxes.sizes());
  TORCH_CHECK(scores.dim() == 1 && scores.size(0) == boxes.size(0),
              "scores should be a 1d tensor with an element for each of ", boxes.size(0), " boxes, got ",
              scores.sizes());
  const Tensor order = std::get<1>(scores.sort(true, 0, true)),
               sorted = boxes.index_select(0, order).contiguous();
  const Tensor kept = new_tensor(order.sizes(), boxes.options().dtype(at::kBool));
  ops::suppress_overlaps(stream_of(scores), view_of(kept), view_of(sorted), threshold);
  return order.masked_select(kept);
}

Tensor box_iou_rotated(const Tensor& first, const Tensor& second) {
  for (const Tensor* boxes : {&first, &second}) {
    TORCH_CHECK(boxes->dim() == 2 && boxes->size(1) == 5,
                "boxes should be a 2d tensor with 5 elements in dimension 1, got ", boxes->sizes());
  }
  TORCH_CHECK(first.dtype() == second.dtype(), "expected scalar type ", first.dtype(), " but found ",
              second.dtype());
  const Tensor rows = first.contiguous(), columns = second.contiguous();
  Tensor overlaps = new_tensor({rows.size(0), columns.size(0)}, rows.options().dtype(at::kFloat));
  ops::rotated_overlaps(stream_of(rows), view_of(overlaps), view_of(rows), view_of(columns));
  return overlaps;
}

Pair pool(const RegionPooling& pooling, const Tensor& images, int64_t height, int64_t width) {
  const Dims shape = pooling.output_shape(dims_of(images.sizes()), height, width);
  const bool has_sources = pooling.position_sensitive || pooling.method == Method::largest;
  const Tensor grids = new_tensor(sizes_of(shape), images.options());
  const Tensor sources = has_sources ? new_tensor(grids.sizes(), images.options().dtype(at::kInt)) : Tensor();
  pooling.forward(stream_of(images), view_of(grids), optional_view_of(sources), view_of(images));
  return {grids, sources};
}

Tensor unpool(const RegionPooling& pooling, const Tensor& gradient, c10::IntArrayRef shape,
              const Tensor& sources = {}) {
  TORCH_CHECK(gradient.dim() == 4, "region pooling: expected a gradient of four dimensions, but got ",
              gradient.sizes());
  const Tensor images = new_tensor(shape, gradient.options());
  pooling.backward(stream_of(gradient), view_of(images), view_of(gradient), optional_view_of(sources),
                   is_deterministic());
  return images;
}

Tensor roi_align(const Tensor& images, const Tensor& rois, double scale, int64_t height, int64_t width,
                 int64_t samples, bool aligned) {
  return std::get<0>(
      pool({Method::sampled, false, view_of(rois), scale, samples, aligned}, images, height, width));
}

Tensor roi_align_backward(const Tensor& gradient, const Tensor& rois, double scale, int64_t /*grid_height*/,
                          int64_t /*grid_width*/, int64_t batch, int64_t channels, int64_t height,
                          int64_t width, int64_t samples, bool aligned) {
  return unpool({Method::sampled, false, view_of(rois), scale, samples, aligned}, gradient,
                {batch, channels, height, width});
}

Pair ps_roi_align(const Tensor& images, const Tensor& rois, double scale, int64_t height, int64_t width,
                  int64_t samples) {
  return pool({Method::sampled, true, view_of(rois), scale, samples, true}, images, height, width);
}

Tensor ps_roi_align_backward(const Tensor& gradient, const Tensor& rois, const Tensor& /*sources*/,
                             double scale, int64_t /*grid_height*/, int64_t /*grid_width*/, int64_t samples,
                             int64_t batch, int64_t channels, int64_t height, int64_t width) {
  return unpool({Method::sampled, true, view_of(rois), scale, samples, true}, gradient,
                {batch, channels, height, width});
}

// roi_pool takes the largest pixel, and ps_roi_pool the mean.
template <Method How>
Pair roi_pool(const Tensor& images, const Tensor& rois, double scale, int64_t height, int64_t width) {
  return pool({How, How == Method::mean, view_of(rois), scale}, images, height, width);
}

template <Method How>
Tensor roi_pool_backward(const Tensor& gradient, const Tensor& rois, const Tensor& sources, double scale,
                         int64_t /*grid_height*/, int64_t /*grid_width*/, int64_t batch, int64_t channels,
                         int64_t height, int64_t width) {
  return unpool({How, How == Method::mean, view_of(rois), scale}, gradient, {batch, channels, height, width},
                sources);
}

ops::DeformableConvolution deformable(const ops::Convolution& convolution, int64_t offset_groups,
                                      const Tensor& images, const Tensor& weight, const Tensor& offsets,
                                      const Tensor& mask) {
  return {convolution,     offset_groups,    view_of(images),
          view_of(weight), view_of(offsets), optional_view_of(mask)};
}

Tensor deform_conv2d(const Tensor& images, const Tensor& weight, const Tensor& offsets, const Tensor& mask,
                     const Tensor& bias, int64_t stride_y, int64_t stride_x, int64_t padding_y,
                     int64_t padding_x, int64_t dilation_y, int64_t dilation_x, int64_t groups,
                     int64_t offset_groups, bool use_mask) {
  const Tensor dense = weight.contiguous();
  const auto convolution =
      deformable({{stride_y, stride_x}, {padding_y, padding_x}, {dilation_y, dilation_x}, groups},
                 offset_groups, images, dense, offsets, use_mask ? mask : Tensor());
  const Tensor output = new_tensor(sizes_of(convolution.output_shape()), images.options());
  convolution.forward(stream_of(images), view_of(output), view_of(bias));
  return output;
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> deform_conv2d_backward(
    const Tensor& gradient, const Tensor& images, const Tensor& weight, const Tensor& offsets,
    const Tensor& mask, const Tensor& /*bias*/, int64_t stride_y, int64_t stride_x, int64_t padding_y,
    int64_t padding_x, int64_t dilation_y, int64_t dilation_x, int64_t groups, int64_t offset_groups,
    bool use_mask) {
  const auto like = [](const Tensor& tensor) { return new_tensor(tensor.sizes(), tensor.options()); };
  const Tensor dense = weight.contiguous(), given = gradient.contiguous();
  const Tensor of_images = like(images), of_weight = like(weight), of_offsets = like(offsets),
               of_mask = like(mask).zero_();
  const auto convolution =
      deformable({{stride_y, stride_x}, {padding_y, padding_x}, {dilation_y, dilation_x}, groups},
                 offset_groups, images, dense, offsets, use_mask ? mask : Tensor());
  convolution.backward(stream_of(images),
                       {view_of(of_images), view_of(of_weight), view_of(of_offsets),
                        optional_view_of(use_mask ? of_mask : Tensor())},
                       view_of(given), is_deterministic());
  return {of_images, of_weight, of_offsets, of_mask, given.sum({0, 2, 3})};
}

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, m) {
  m.impl("nms", nms);
  m.impl("box_iou_rotated", box_iou_rotated);
  m.impl("roi_align", roi_align);
  m.impl("_roi_align_backward", roi_align_backward);
  m.impl("ps_roi_align", ps_roi_align);
  m.impl("_ps_roi_align_backward", ps_roi_align_backward);
  m.impl("roi_pool", roi_pool<Method::largest>);
  m.impl("_roi_pool_backward", roi_pool_backward<Method::largest>);
  m.impl("ps_roi_pool", roi_pool<Method::mean>);
  m.impl("_ps_roi_pool_backward", roi_pool_backward<Method::mean>);
  m.impl("deform_conv2d", deform_conv2d);
  m.impl("_deform_conv2d_backward", deform_conv2d_backward);
}

}  // namespace
}  // namespace rekindle::adapter
