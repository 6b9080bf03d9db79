// Images are [batch, rows, columns, channels].
#include <cmath>

#include "ops/copy/copy.h"
#include "ops/index/accumulate.h"
#include "ops/resample/resample.h"
#include "runtime/scratch.h"
#include "tensorflow/registry.h"
#include "tensorflow/shapes.h"

namespace rekindle::tf {
namespace {

using Mode = ops::Interpolation::Mode;

const ops::IndexRule rule("resize", ErrorKind::index);

// For each position of the result along one dimension: the two that it lies between, and their weights.
struct Taps {
  Taps(const Call& call, bool linear, int64_t from, int64_t to) {
    const bool aligned = call.attributes.flag("align_corners");
    const float scale =
        aligned && to > 1 ? static_cast<float>(from - 1) / (to - 1) : static_cast<float>(from) / to;
    for (int64_t i = 0; i < to; ++i) {
      const float at = i * scale, low = linear ? std::floor(at) : std::round(at);
      positions[0].push_back(std::min<int64_t>(low, from - 1));
      positions[1].push_back(std::min<int64_t>(std::ceil(at), from - 1));
      weights[1].push_back(linear ? at - low : 0);
      weights[0].push_back(1 - weights[1].back());
    }
  }
  std::vector<int32_t> positions[2];
  std::vector<float> weights[2];
};

// The conventions that only TensorFlow has: the nearest with aligned corners, and linear from the first
// corner.
void resample_by_taps(const Call& call, bool linear, ops::Pass pass, int dim, const View& written,
                      const View& read) {
  const bool forward = pass == ops::Pass::forward;
  const View &source = forward ? read : written, &result = forward ? written : read;
  const Taps taps(call, linear, source.sizes[dim], result.sizes[dim]);
  const Scratch positions(call.stream, Dtype::i32, {result.sizes[dim]}),
      terms(call.stream, read.dtype, result.sizes);
  const Scratch weights(call.stream, Dtype::f32, joined({result.sizes[dim]}, Dims::filled(3 - dim, 1)));
  const ops::Places places = ops::Places::of_slices(rule, source, dim, positions);
  call.zero(written);
  for (int side = 0; side < (linear ? 2 : 1); ++side) {
    call.upload(positions, taps.positions[side].data());
    call.upload(weights, taps.weights[side].data());
    if (forward) {
      ops::gather(call.stream, terms, places);
      pointwise("addcmul", written.dtype)
          .output(written)
          .input(written)
          .input(terms)
          .input(weights)
          .scalar(1)
          .run(call.stream);
    } else {
      pointwise("mul", read.dtype).output(terms).input(read).input(weights).run(call.stream);
      ops::accumulate(call.stream, places, terms, {});
    }
  }
}

void resample(const Call& call, bool linear, ops::Pass pass, const View& read, const Dims& size) {
  const bool aligned = call.attributes.flag("align_corners"),
             centred = call.attributes.flag("half_pixel_centers");
  require(!aligned || !centred, "If half_pixel_centers is True, align_corners must be False.");
  require(size.size() == 2 && std::min({size[0], size[1], read.sizes[1], read.sizes[2]}) > 0,
          "cannot resize images of the shape ", read.sizes, " to ", size);
  const View written = call.output(0, {read.sizes[0], size[0], size[1], read.sizes[3]});
  if (written.count() == 0) return;
  // Sums are rounded once. The result of linear interpolation is float32, whatever the images are.
  const bool only_copies = !linear && pass == ops::Pass::forward;
  const Dtype compute = only_copies ? read.dtype : written.dtype == Dtype::f64 ? Dtype::f64 : Dtype::f32;
  std::optional<Scratch> converted_input, converted_output;
  View from = read, to = written;
  if (read.dtype != compute) from = converted_input.emplace(call.stream, compute, read.sizes);
  if (written.dtype != compute) to = converted_output.emplace(call.stream, compute, written.sizes);
  if (converted_input) ops::copy(call.stream, from, read);
  if (linear ? aligned || centred : !aligned) {
    const Mode mode = linear ? Mode::linear : centred ? Mode::nearest_exact : Mode::nearest;
    ops::Interpolation{
        mode, aligned, {std::nullopt, std::nullopt}, ops::Interpolation::Convention::tensorflow}
        .run(call.stream, pass, channels_first(to, ""), channels_first(from, ""));
  } else {
    const Scratch between(call.stream, from.dtype, {from.sizes[0], from.sizes[1], size[1], from.sizes[3]});
    resample_by_taps(call, linear, pass, 2, between, from);
    resample_by_taps(call, linear, pass, 1, to, between);
  }
  if (converted_output) ops::copy(call.stream, written, to);
}

Compute to_size(bool linear, ops::Pass pass) {
  return [=](Call& call) { resample(call, linear, pass, call.input(0, 4), call.vector(1)); };
}

void linear_gradient(Call& call) {
  const View gradient = call.input(0, 4), images = call.input(1, 4);
  require_shape(images, {gradient.sizes[0], images.sizes[1], images.sizes[2], gradient.sizes[3]},
                "the original image");
  resample(call, true, ops::Pass::backward, gradient, part(images.sizes, 1, 3));
}

const KernelTable table{
    {"ResizeBilinear", to_size(true, ops::Pass::forward), floats | types_of(Dtype::u8), "size"},
    {"ResizeBilinearGrad", linear_gradient, floats},
    {"ResizeNearestNeighbor", to_size(false, ops::Pass::forward), floats, "size"},
    {"ResizeNearestNeighborGrad", to_size(false, ops::Pass::backward), floats, "size"},
};

}  // namespace
}  // namespace rekindle::tf
