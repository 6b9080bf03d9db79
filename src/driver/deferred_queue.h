#pragma once

#include "driver/driver.h"

namespace rekindle::driver {

// A queue whose launches are made by a thread of its own, for an API where one launch costs the host as much
// as all the rest of an operator. Every other call first makes the launches before it, and raises their
// errors.
std::unique_ptr<Queue> defer_launches(std::unique_ptr<Queue> queue);

}  // namespace rekindle::driver
