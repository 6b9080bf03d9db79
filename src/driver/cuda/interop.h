#pragma once

#include "driver/cuda/handles.h"
#include "driver/interop.h"

namespace rekindle::driver::cuda {

std::unique_ptr<Interop> make_interop(Context& context, const Compiler& compiler, Target target);

}  // namespace rekindle::driver::cuda
