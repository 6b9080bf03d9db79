// The host's side of driver/matrix_units.kernel.
#pragma once

#include "runtime/launch.h"
#include "runtime/tuner.h"

namespace rekindle::ops {

inline bool has_matrix_units_for(const Device& device, Dtype dtype) {
  const driver::Capabilities& can = device.capabilities();
  return dtype == Dtype::f16 ? can.matrix_units : dtype == Dtype::bf16 && can.bfloat16_units;
}

// Without the units, a test that forces a candidate gets their plain twin.
inline bool may_multiply_fragments(const Device& device, Dtype dtype) {
  return has_matrix_units_for(device, dtype) ||
         (Tuner::forced >= 0 && (dtype == Dtype::f16 || dtype == Dtype::bf16));
}

inline void declare_matrix_units(Launch& launch, const Device& device, Dtype factors) {
  launch.define("ON_MATRIX_UNITS", has_matrix_units_for(device, factors));
  launch.define("FACTORS_ARE_BFLOAT16", factors == Dtype::bf16);
}

}  // namespace rekindle::ops
