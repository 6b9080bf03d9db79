#pragma once

#include "driver/driver.h"

namespace rekindle::driver::opencl {

// Finds the loader, and the devices of all its platforms that have OpenCL 1.2.
void probe(Probe& found);

}  // namespace rekindle::driver::opencl
