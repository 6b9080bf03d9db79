#pragma once

#include "driver/cuda/handles.h"

namespace rekindle::driver::cuda {

// A default queue keeps in order with CUDA's null stream, which other libraries take to be torch's.
std::unique_ptr<Queue> make_queue(Context& context, bool is_default);

}  // namespace rekindle::driver::cuda
