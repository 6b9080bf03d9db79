#include "runtime/sharing.h"

namespace rekindle {

driver::Interop& interop_of(Device& device, const char* purpose) {
  driver::Interop* interop = device.driver().interop();
  if (interop == nullptr) {
    fail(ErrorKind::unsupported, purpose, " needs the cuda driver, but gpu:", device.index(), " runs on ",
         device.info().driver, ", whose memory and kernels CUDA cannot reach. On an NVIDIA card, run ",
         "`rekindle doctor` to see what that driver lacks. rekindle.kernel and tensor.cpu() serve every "
         "driver.");
  }
  return *interop;
}

void* native_address(Device& device, Address address) {
  if (address == 0) return nullptr;
  const driver::Location place = resolve(address, device.index());
  return static_cast<char*>(place.buffer->native()) + place.offset;
}

SharedMemory::SharedMemory(Device& device, void* native) {
  driver::Interop& interop = interop_of(device, "Sharing a CUDA array");
  if (native == nullptr) return;
  device.begin_sharing_memory();
  address_ = device.allocator().address_of_native(native);
  if (address_ != 0) return;
  require(interop.holds(native), "The array is not in the memory of gpu:", device.index());
  // Kernels judge alignment by our address.
  const uintptr_t excess = reinterpret_cast<uintptr_t>(native) % Allocator::alignment;
  std::unique_ptr<driver::Buffer> buffer = interop.borrow(static_cast<char*>(native) - excess);
  const Address start = map_segment(*buffer, device.index());
  // A recording may keep the buffer, and then needs its addresses too.
  borrowed_.reset(buffer.release(), [start](driver::Buffer* unused) {
    unmap_segment(start);
    delete unused;
  });
  address_ = start + excess;
}

}  // namespace rekindle
