#pragma once

#include <map>
#include <mutex>

#include "runtime/stream.h"

namespace rekindle {

// Page-locked host memory, cached because pinning is slow. A freed block waits for the transfers that use it.
class PinnedPool {
 public:
  void* allocate(Device& device, int64_t bytes);
  void free(void* start) noexcept;
  bool holds(const void* pointer);
  // Call after starting a transfer to or from memory that the pool holds.
  void record_use(const void* pointer, Stream& stream);

 private:
  struct Block {
    std::unique_ptr<driver::PinnedBuffer> buffer;
    int64_t bytes = 0;
    std::map<const Stream*, Event> last_uses;
  };

  Block* find(const void* pointer);

  std::mutex mutex_;
  std::map<const void*, Block> blocks_;
  std::multimap<int64_t, Block*> free_blocks_;
};

PinnedPool& pinned_pool();

}  // namespace rekindle
