#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/StorageImpl.h>

namespace rekindle::adapter {

// It allocates on the current device, for the current stream.
c10::Allocator* gpu_allocator();

// Keeps the contents that still fit.
void resize_storage(c10::StorageImpl& storage, size_t bytes);

}  // namespace rekindle::adapter
