// Memory that Rekindle and another library of the driver's API, such as CuPy, both use.
#pragma once

#include "driver/interop.h"
#include "runtime/device.h"

namespace rekindle {

// Raises, and says why, on a driver that has none. `purpose` is the subject of that message.
driver::Interop& interop_of(Device& device, const char* purpose);

// The address that the API knows. Zero stays null.
void* native_address(Device& device, Address address);

// Our address for one of the API's. The memory's owner must outlive it.
class SharedMemory {
 public:
  SharedMemory(Device& device, void* native);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  Address address() const { return address_; }

 private:
  Address address_ = 0;
  std::shared_ptr<driver::Buffer> borrowed_;  // null for memory that we allocated
};

}  // namespace rekindle
