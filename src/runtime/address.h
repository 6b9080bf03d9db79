// Virtual addresses. Frameworks do arithmetic on pointers, but OpenCL's and Metal's buffers are handles.
// An address holds a segment's number and an offset into it, so resolving one is an array lookup.
#pragma once

#include <cstdint>

#include "driver/driver.h"

namespace rekindle {

using Address = uint64_t;

constexpr int segment_offset_bits = 40;

constexpr int64_t offset_in_segment(Address address) {
  return static_cast<int64_t>(address & ((Address{1} << segment_offset_bits) - 1));
}
constexpr Address segment_start(Address address) { return address - offset_in_segment(address); }

// Gives a buffer of a device its range of addresses, until it is unmapped.
Address map_segment(driver::Buffer& buffer, int device);
void unmap_segment(Address start);

// The device that holds an address, or -1.
int device_of(Address address);

// Raises unless the address is on that device.
driver::Location resolve(Address address, int device);

}  // namespace rekindle
