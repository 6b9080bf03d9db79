#pragma once

#include <c10/util/Exception.h>

namespace rekindle::adapter {

inline void refuse_to_compute(const std::string& call) {
  TORCH_CHECK_NOT_IMPLEMENTED(false, "Rekindle cannot compute with sparse tensors, as ", call,
                              " would. Call to_dense() first, or keep them on the CPU.");
}

}  // namespace rekindle::adapter
