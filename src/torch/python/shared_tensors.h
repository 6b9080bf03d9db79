// Tensors on the memory of CUDA's other libraries, and ours as those see them.
#pragma once

#include <ATen/ops/from_blob.h>

#include "runtime/recording.h"
#include "runtime/sharing.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {

// For a device whose memory or stream is about to be given away.
inline driver::Interop& begin_sharing(Stream& stream, const char* purpose) {
  driver::Interop& interop = interop_of(stream.device(), purpose);
  Recording::refuse(stream, "gives memory or a stream to another library, whose work a graph would miss");
  stream.device().begin_sharing_memory();
  return interop;
}

// With strides in elements, or none. `release` is called when the memory is no longer used.
inline Tensor tensor_at(int device, Address address, c10::ScalarType type, c10::IntArrayRef sizes,
                        at::OptionalIntArrayRef strides, std::function<void()> release) {
  const c10::Device place(gpu_type, static_cast<c10::DeviceIndex>(device));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): torch keeps our addresses as pointers
  auto maker = at::for_blob(reinterpret_cast<void*>(address), sizes);
  maker.options(at::device(place).dtype(type)).target_device(place);
  if (strides) {
    TORCH_CHECK_VALUE(
        std::none_of(strides->begin(), strides->end(), [](int64_t stride) { return stride < 0; }),
        "A tensor cannot have the negative strides ", *strides, ". Copy the array first.");
    maker.strides(*strides);
  }
  return maker.deleter([release = std::move(release)](void* /*data*/) { release(); }).make_tensor();
}

inline Tensor tensor_on_cuda_memory(int device, void* native, c10::ScalarType type, c10::IntArrayRef sizes,
                                    at::OptionalIntArrayRef strides, std::function<void()> release) {
  const auto memory = std::make_shared<SharedMemory>(device_at(device), native);
  TORCH_CHECK_VALUE(memory->address() % c10::elementSize(type) == 0,
                    "The array's elements are not aligned to their size");
  return tensor_at(device, memory->address(), type, sizes, strides,
                   [memory, release = std::move(release)] { release(); });
}

// Ours for CUDA's device of that number.
inline int device_with_ordinal(int ordinal) {
  for (int device = 0; device < device_count(); ++device) {
    const driver::Interop* interop = device_at(device).driver().interop();
    if (interop != nullptr && interop->ordinal() == ordinal) return device;
  }
  interop_of(device_at(current_device()), "Sharing a CUDA array");
  fail(ErrorKind::unsupported, "CUDA's device ", ordinal, " is not among Rekindle's");
}

}  // namespace rekindle::adapter
