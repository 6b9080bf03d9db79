#pragma once

#include <list>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "runtime/address.h"

namespace rekindle {

struct MemoryGauge {
  int64_t current = 0, peak = 0, added = 0, removed = 0;

  void change(int64_t amount) {
    current += amount;
    peak = std::max(peak, current);
    (amount > 0 ? added : removed) += std::abs(amount);
  }
};

struct MemoryStatistics {
  MemoryGauge allocated_bytes, reserved_bytes, allocations, segments;
  int64_t retries = 0, failures = 0;
};

// A caching allocator. It takes large segments from the driver, and splits and merges blocks in them.
// A segment belongs to one queue, whose order makes a freed block safe to reuse at once.
class Allocator {
 public:
  static constexpr int64_t alignment = 512;

  // `limit` is the most that it may hold.
  Allocator(driver::Device& device, int device_index, int64_t limit, int64_t max_buffer_bytes);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  // Zero bytes have the address zero.
  Address allocate(int64_t bytes, driver::Queue& queue);
  void free(Address address) noexcept;
  // Once freed, the block is not reused until this other queue has done the work that it had by then.
  void record_use(Address address, driver::Queue& queue);
  // Gives unused segments back to the driver.
  void release_cache();

  // Free memory outside the cache, as far as the driver tells and the limit allows.
  int64_t available();
  MemoryStatistics statistics();
  void reset_peaks();
  void reset_totals();

 private:
  struct Block;
  struct BySize {
    bool operator()(const Block* a, const Block* b) const;
  };
  using Pool = std::set<Block*, BySize>;
  struct Block {
    Address address = 0;
    int64_t bytes = 0;
    Pool* pool = nullptr;
    driver::Queue* queue = nullptr;
    Block *previous = nullptr, *next = nullptr;  // neighbours in the segment
    bool is_free = false;
    std::vector<driver::Queue*> other_users;
  };
  struct Retiring {
    Block* block;
    std::vector<std::shared_ptr<driver::Event>> events;
  };

  Block* add_segment(int64_t needed, int64_t preferred, Pool& pool, driver::Queue& queue);
  void split(Block& block, int64_t bytes);
  void return_to_pool(Block* block);
  void absorb_next(Block& block);
  void collect_retired(bool wait);
  void release_free_segments();
  int64_t available_locked();
  [[noreturn]] void fail_allocation(int64_t bytes);

  driver::Device& device_;
  const int device_index_;
  const int64_t limit_, max_buffer_bytes_;
  std::mutex mutex_;
  std::unordered_map<Address, Block> blocks_;
  std::unordered_map<Address, std::unique_ptr<driver::Buffer>> segments_;
  std::map<std::pair<driver::Queue*, bool>, Pool> pools_;  // by queue, and small or large
  std::list<Retiring> retiring_;
  MemoryStatistics statistics_;
};

}  // namespace rekindle
