#pragma once

#include <list>
#include <map>
#include <mutex>
#include <string_view>

#include "runtime/stream.h"

namespace rekindle {

// Page-locked host memory, cached because pinning is slow. A freed block waits for the transfers that use it.
// The pool holds little more than twice the most that was ever needed at once.
class PinnedPool {
 public:
  void* allocate(Device& device, int64_t bytes);
  void free(void* start) noexcept;
  bool holds(const void* pointer);
  // Call after starting a transfer to or from memory that the pool holds.
  void record_use(const void* pointer, Stream& stream);
  // Gives the freed blocks back to the driver.
  void release_cache();

 private:
  struct Block {
    std::shared_ptr<driver::PinnedBuffer> buffer;  // with the recordings that use it
    int64_t bytes = 0, requested = 0;
    std::map<const Stream*, Event> last_uses;
  };

  Block* find(const void* pointer);
  Block* take_idle(int64_t bytes);
  void collect_retired(bool wait);
  void shrink_to(int64_t bytes);

  std::mutex mutex_;
  std::map<const void*, Block> blocks_;
  std::list<Block*> retiring_, idle_;  // freed blocks, with and without transfers; the oldest is first
  int64_t held_ = 0, demand_ = 0, highest_demand_ = 0;
};

PinnedPool& pinned_pool();

// From pageable memory through pinned pieces, so that the host copies the next while the bus carries one.
void upload_in_pieces(Stream& stream, Address to, std::string_view bytes);

}  // namespace rekindle
