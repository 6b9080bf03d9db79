// Everything that differs between the releases of torch that Rekindle builds against.
#pragma once

#include <c10/core/impl/DeviceGuardImplInterface.h>

// Named tensors are gone from recent releases, and with them the last argument of set_output_*.
#if __has_include(<ATen/NamedTensorUtils.h>)
#define REKINDLE_NAMES_PARAMETER , at::DimnameList names
#define REKINDLE_NAMES_ARGUMENT , names
#else
#define REKINDLE_NAMES_PARAMETER
#define REKINDLE_NAMES_ARGUMENT
#endif

namespace rekindle::adapter {

// The value 1 was BACKEND_DEFAULT, and is now the bit TIMING.
inline bool wants_timing(c10::EventFlag flag) { return (static_cast<int>(flag) & 1) != 0; }

}  // namespace rekindle::adapter
