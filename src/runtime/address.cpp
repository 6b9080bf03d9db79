#include "runtime/address.h"

#include <array>
#include <mutex>

#include "base/error.h"

namespace rekindle {
namespace {

constexpr uint64_t max_segments = 1 << 16;
// Outside any process's address space: reading a device address on the host faults at once.
constexpr uint64_t first_segment = uint64_t{1} << (60 - segment_offset_bits);

struct Mapping {
  driver::Buffer* buffer;
  int device;
};

// Read without the lock: an entry does not change while an address in it is in use.
std::array<Mapping, max_segments> mappings;
std::mutex mappings_mutex;
uint64_t lowest_unused = 0;

uint64_t segment_number(Address address) { return (address >> segment_offset_bits) - first_segment; }

}  // namespace

Address map_segment(driver::Buffer& buffer, int device) {
  const std::lock_guard lock(mappings_mutex);
  while (lowest_unused < max_segments && mappings[lowest_unused].buffer != nullptr) ++lowest_unused;
  if (lowest_unused == max_segments)
    fail(ErrorKind::out_of_memory, "all ", max_segments, " memory segments are in use");
  mappings[lowest_unused] = {&buffer, device};
  return (first_segment + lowest_unused) << segment_offset_bits;
}

void unmap_segment(Address start) {
  const std::lock_guard lock(mappings_mutex);
  mappings[segment_number(start)].buffer = nullptr;
  lowest_unused = std::min(lowest_unused, segment_number(start));
}

int device_of(Address address) {
  const uint64_t number = segment_number(address);
  return number < max_segments && mappings[number].buffer != nullptr ? mappings[number].device : -1;
}

driver::Location resolve(Address address, int device) {
  const int owner = device_of(address);
  require(owner >= 0, "a tensor's storage is not in GPU memory, or has been freed");
  require(owner == device,
          "Expected all tensors to be on the same device, but found at least two devices, gpu:", device,
          " and gpu:", owner);
  return {mappings[segment_number(address)].buffer, offset_in_segment(address)};
}

}  // namespace rekindle
