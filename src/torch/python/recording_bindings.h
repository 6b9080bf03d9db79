#pragma once

#include <pybind11/pybind11.h>

namespace rekindle::adapter {

void bind_recordings(pybind11::module_& module);

}  // namespace rekindle::adapter
