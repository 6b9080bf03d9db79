#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "runtime/address.h"
#include "runtime/memory_statistics.h"
#include "runtime/origin.h"

namespace rekindle {

struct MemoryBudget {
  int64_t limit;  // the most that the allocator may hold
  int64_t largest_buffer;
  int64_t spare = 0;  // of the memory that the driver calls free, this much stays so
};

// A caching allocator. It takes large segments from the driver, and splits and merges blocks in them.
// A segment belongs to one queue, whose order makes a freed block safe to reuse at once.
class Allocator {
 public:
  static constexpr int64_t alignment = 512;

  Allocator(driver::Device& device, int device_index, const MemoryBudget& budget);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  // Zero bytes have the address zero.
  Address allocate(int64_t bytes, driver::Queue& queue, const Origin& origin = {});
  void free(Address address) noexcept;
  Origin origin_of(Address address);
  // Once freed, the block is not reused until this other queue has done the work that it had by then.
  void record_use(Address address, driver::Queue& queue);
  // From now on the queue's blocks come from the pool of this number, and return to it. Zero is the common
  // one.
  void set_private_pool(driver::Queue& queue, uint64_t number);
  // Zero unless that address of the driver's own is in a segment.
  Address address_of_native(const void* native);
  // Gives unused segments back to the driver.
  void release_cache();

  // The most that it may hold now. `restrict_to` can lower that below the budget's, and raise it again.
  int64_t limit() const { return limit_; }
  void restrict_to(int64_t bytes) { limit_ = std::min(bytes, budget_.limit); }
  // For tests: one allocation fails, after this many more. Says whether the last such failure is still due.
  bool fail_after(int64_t allocations);

  // Free memory outside the cache, as far as the driver tells and the budget allows.
  int64_t available();
  MemoryStatistics statistics();
  std::vector<SegmentSnapshot> snapshot();
  void reset_peaks();
  void reset_totals();

 private:
  struct Block;
  struct BySize {
    bool operator()(const Block* a, const Block* b) const;
  };
  struct Pool {
    driver::Queue* queue = nullptr;
    bool is_small = false;
    std::set<Block*, BySize> free_blocks;
    int segments = 0;
  };
  struct Block {
    Address address = 0;
    int64_t bytes = 0, requested = 0;
    Pool* pool = nullptr;
    Block *previous = nullptr, *next = nullptr;  // neighbours in the segment
    bool is_free = false;
    std::vector<driver::Queue*> other_users;
    Origin origin{};

    bool is_whole_segment() const { return previous == nullptr && next == nullptr; }
  };
  struct Retiring {
    Block* block;
    std::vector<std::shared_ptr<driver::Event>> events;
  };

  Block* block_holding(Address address);
  Block* take_cached(Pool& pool, int64_t bytes);
  int64_t make_room(Pool& pool, int64_t needed);
  Block* add_segment(Pool& pool, int64_t needed, int64_t preferred);
  void list_as_free(Block& block);
  void unlist(Block& block);
  void split(Block& block, int64_t bytes);
  void return_to_pool(Block* block);
  void absorb_next(Block& block);
  void collect_retired(bool wait);
  int64_t release_free_segments(Pool& pool);
  void release_free_segments();
  int64_t available_under(int64_t limit);
  [[noreturn]] void fail_allocation(int64_t bytes);

  driver::Device& device_;
  const int device_index_;
  const MemoryBudget budget_;
  std::atomic<int64_t> limit_;
  std::mutex mutex_;
  std::unordered_map<Address, Block> blocks_;
  std::unordered_map<Address, std::shared_ptr<driver::Buffer>> segments_;  // shared with recordings
  std::map<std::tuple<driver::Queue*, uint64_t, bool>, Pool> pools_;  // by queue, number, and small or large
  std::map<driver::Queue*, uint64_t> private_pools_;
  std::list<Retiring> retiring_;
  MemoryStatistics statistics_;
  int64_t highest_demand_ = 0;  // the allocated peak, which users cannot reset
  int64_t demand_at_last_trim_ = 0, trims_at_that_demand_ = 0;
  int64_t allocations_until_failure_ = -1;
};

}  // namespace rekindle
