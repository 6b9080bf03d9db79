#pragma once

#include "driver/driver.h"

namespace rekindle::driver::cuda {

// Finds the driver, its cards, and an NVRTC that suits each.
void probe(Probe& found, const std::vector<std::string>& package_folders);

}  // namespace rekindle::driver::cuda
