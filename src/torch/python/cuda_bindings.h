#pragma once

#include <pybind11/pybind11.h>

namespace rekindle::adapter {

void bind_cuda(pybind11::module_& module);

}  // namespace rekindle::adapter
