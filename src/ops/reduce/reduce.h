#pragma once

#include <string_view>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// A way to reduce. The texts are expressions in the kernel dialect; states.kernel shows where each stands.
struct Reduction {
  enum class Kind {
    fold,          // one output
    position,      // the position of the best element, and optionally its value
    moments,       // the variance, and optionally the mean
    exponentials,  // the sum of exp(x - largest), and the largest
  };
  enum class Accumulator { same, real, boolean };

  const char* name;
  Kind kind;
  const char* identity;
  const char* combine;  // of a and b; for a position, whether a beats b
  const char* map = "a";
  const char* finish = "a";
  Accumulator accumulator = Accumulator::same;
  bool takes_complex = true;
};

const Reduction& reduction(std::string_view name);

Dtype accumulator_for(const Reduction& reduction, Dtype compute);

using DimSet = uint32_t;  // bit d stands for dimension d

// The shape that is left.
Dims reduced_shape(const Dims& sizes, DimSet dims);

// Casts the input to `compute` and reduces it over `dims`. The result does not vary from run to run.
// The outputs have the reduced shape. Positions count through the reduced dimensions in row-major order.
// The texts read `parameter` as s0.
void reduce(Stream& stream, const Reduction& reduction, const View& input, DimSet dims,
            const FixedVector<View, 2>& outputs, Dtype compute, const Scalar& parameter = {});

}  // namespace rekindle::ops
