#pragma once

#include "driver/driver.h"
#include "driver/opencl/api.h"

namespace rekindle::driver::opencl {

// What only this driver needs to know of a device.
struct Features {
  bool nvidia = false, intel = false;
  bool exact_division = false;
  bool reports_free_memory = false;
};

std::shared_ptr<Device> make_device(cl_device_id device, DeviceInfo info, Features features);

}  // namespace rekindle::driver::opencl
