#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// These operators change up to three last dimensions, each by itself. Tensors may have any strides.
// Forward, `written` is the output. Backward, it is the input's gradient, and `read` is the output's.
enum class Pass { forward, backward };

struct Padding {
  enum class Mode { reflect, replicate };
  Mode mode;
  Dims before;  // for each dimension; a negative amount crops

  void run(Stream& stream, Pass pass, const View& written, const View& read) const;
};

struct Interpolation {
  // `area` is OpenCV's INTER_AREA, and has no backward pass.
  enum class Mode {
    nearest,
    nearest_exact,
    linear,
    cubic,
    antialiased_linear,
    antialiased_cubic,
    lanczos,
    area
  };
  // Whose CPU kernels to follow. PyTorch's sample elsewhere in a channels-last image of over three channels.
  enum class Convention { torch, torch_channels_last, tensorflow };
  Mode mode;
  bool align_corners;
  FixedVector<std::optional<double>, 3> factors;  // for each dimension; the sizes' ratio if absent
  Convention convention = Convention::torch;

  void run(Stream& stream, Pass pass, const View& written, const View& read) const;
};

}  // namespace rekindle::ops
