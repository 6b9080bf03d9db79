#include "ops/patches/patches.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

// As [batch, channels, *window, *places].
View split(const Patches& patches, const View& columns, const View& images) {
  const Dims &window = patches.window, &steps = columns.strides, places = patches.places(images.sizes);
  const Dims expected{images.sizes[0], images.sizes[1] * product(window), product(places)};
  require(columns.sizes == expected, "expected columns of shape ", expected, ", but got ", columns.sizes);
  return {
      columns.address,
      columns.dtype,
      {images.sizes[0], images.sizes[1], window[0], window[1], places[0], places[1]},
      {steps[0], steps[1] * product(window), steps[1] * window[1], steps[1], steps[2] * places[1], steps[2]}};
}

void run(Stream& stream, const Patches& patches, bool combines, const View& written, const View& read,
         Walk& walk) {
  const Dims& image = (combines ? written : read).sizes;
  Launch launch(stream, "ops/patches/patches.kernel", combines ? "col2im" : "im2col");
  launch.define("COMBINES", combines).type("T", read.dtype).output("written", written).input("read", read);
  launch.indices("read_strides", read.strides)
      .indices("image", {image[2], image[3]})
      .indices("places", patches.places(image));
  launch.indices("window", patches.window)
      .indices("dilation", patches.dilation)
      .indices("padding", patches.padding)
      .indices("stride", patches.stride);
  launch.walk("elements", walk.sort().coalesce()).index("count", walk.count()).run_threads(walk.count());
}

}  // namespace

Dims Patches::places(const Dims& image) const {
  require(window.size() == 2 && dilation.size() == 2 && padding.size() == 2 && stride.size() == 2,
          "It is expected kernel_size, dilation, padding and stride equals to 2 values each");
  Dims counts;
  for (int d = 0; d < 2; ++d) {
    require(window[d] > 0, "kernel size should be greater than zero, but got ", window);
    require(dilation[d] > 0, "dilation should be greater than zero, but got ", dilation);
    require(stride[d] > 0, "stride should be greater than zero, but got ", stride);
    require(padding[d] >= 0, "padding should be non-negative, but got ", padding);
    const int64_t room = image[2 + d] + 2 * padding[d] - dilation[d] * (window[d] - 1) - 1;
    require(room >= 0, "the kernel size ", window, " does not fit in the padded images of shape ", image);
    counts.push_back(room / stride[d] + 1);
  }
  return counts;
}

void Patches::extract(Stream& stream, const View& columns, const View& images) const {
  const View parts = split(*this, columns, images);
  Walk walk(parts.sizes);
  walk.add(parts.strides).add({images.strides[0], images.strides[1], 0, 0, 0, 0});
  walk.add({0, 0, dilation[0], 0, stride[0], 0}).add({0, 0, 0, dilation[1], 0, stride[1]});
  run(stream, *this, false, as_bits(parts), as_bits(images), walk);
}

void Patches::combine(Stream& stream, const View& images, const View& columns) const {
  const View parts = split(*this, columns, images);
  Walk walk(images.sizes);
  walk.add(images.strides)
      .add({parts.strides[0], parts.strides[1], 0, 0})
      .add_coordinate(2)
      .add_coordinate(3);
  run(stream, *this, true, images, parts, walk);
}

}  // namespace rekindle::ops
