#include "runtime/allocator.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/integers.h"
#include "base/settings.h"

namespace rekindle {
namespace {

constexpr int64_t mebibyte = 1 << 20;
// Small blocks have segments of their own, so that one long-lived scalar cannot pin a large segment.
constexpr int64_t largest_small_block = mebibyte;

int64_t preferred_segment(int64_t bytes) {
  if (bytes <= largest_small_block) return 2 * mebibyte;
  return bytes < 10 * mebibyte ? 20 * mebibyte : round_up(bytes, 2 * mebibyte);
}

}  // namespace

bool Allocator::BySize::operator()(const Block* a, const Block* b) const {
  return a->bytes != b->bytes ? a->bytes < b->bytes : a->address < b->address;
}

Allocator::Allocator(driver::Device& device, int device_index, const MemoryBudget& budget)
    : device_(device), device_index_(device_index), budget_(budget), limit_(budget.limit) {}

Allocator::~Allocator() {
  for (const auto& segment : segments_) unmap_segment(segment.first);
}

Address Allocator::allocate(int64_t bytes, driver::Queue& queue, const Origin& origin) {
  if (bytes == 0) return 0;
  const std::lock_guard lock(mutex_);
  const bool must_fail = allocations_until_failure_ >= 0 && allocations_until_failure_-- == 0;
  if (must_fail || bytes < 0 || bytes > std::min(limit(), budget_.largest_buffer)) fail_allocation(bytes);
  collect_retired(false);
  // Memory checkers see only the bounds of the driver's buffers, so for them each block is one of its own.
  const bool exact = settings().exact_buffers;
  if (exact) release_free_segments();
  const int64_t size = round_up(bytes, exact ? 4 : alignment);
  const bool is_small = size <= largest_small_block;
  const auto number = private_pools_.find(&queue);
  Pool& pool = pools_[{&queue, number != private_pools_.end() ? number->second : 0, is_small}];
  pool.queue = &queue;
  pool.is_small = is_small;

  Block* block = take_cached(pool, size);
  if (block == nullptr) block = add_segment(pool, size, exact ? size : make_room(pool, size));
  if (block == nullptr) {
    ++statistics_.retries;
    collect_retired(true);
    block = take_cached(pool, size);
    release_free_segments();
  }
  if (block == nullptr && !exact) block = add_segment(pool, size, preferred_segment(size));
  if (block == nullptr) block = add_segment(pool, size, size);
  if (block == nullptr) fail_allocation(bytes);
  block->requested = bytes;
  block->origin = origin;
  split(*block, size);
  statistics_.allocated.add(is_small, size);
  statistics_.requested.add(is_small, bytes);
  statistics_.active.add(is_small, size);
  highest_demand_ = std::max(highest_demand_, statistics_.allocated.bytes.all.current);
  return block->address;
}

void Allocator::free(Address address) noexcept {
  if (address == 0) return;
  const std::lock_guard lock(mutex_);
  Block& block = blocks_.find(address)->second;
  statistics_.allocated.remove(block.pool->is_small, block.bytes);
  statistics_.requested.remove(block.pool->is_small, block.requested);
  if (block.other_users.empty()) return return_to_pool(&block);
  retiring_.push_back({&block, {}});
}

void Allocator::record_use(Address address, driver::Queue& queue) {
  const std::lock_guard lock(mutex_);
  if (segments_.count(segment_start(address)) == 0) return;  // no memory, or another library's
  Block* block = block_holding(address);
  require(block != nullptr && !block->is_free, "record_stream: the memory is not an allocated block");
  auto& users = block->other_users;
  if (&queue != block->pool->queue && std::count(users.begin(), users.end(), &queue) == 0)
    users.push_back(&queue);
}

Origin Allocator::origin_of(Address address) {
  const std::lock_guard lock(mutex_);
  const Block* block = block_holding(address);
  return block != nullptr ? block->origin : Origin{};
}

// A view that has passed through DLPack knows only its own first element, which may lie inside a block.
Allocator::Block* Allocator::block_holding(Address address) {
  auto found = blocks_.find(address);
  if (found == blocks_.end()) found = blocks_.find(segment_start(address));
  Block* block = found != blocks_.end() ? &found->second : nullptr;
  while (block != nullptr && address >= block->address + block->bytes) block = block->next;
  return block;
}

void Allocator::release_cache() {
  const std::lock_guard lock(mutex_);
  collect_retired(true);
  release_free_segments();
  for (auto at = pools_.begin(); at != pools_.end();)
    at = at->second.segments == 0 ? pools_.erase(at) : std::next(at);
}

void Allocator::set_private_pool(driver::Queue& queue, uint64_t number) {
  const std::lock_guard lock(mutex_);
  private_pools_.erase(&queue);
  if (number != 0) private_pools_[&queue] = number;
}

Address Allocator::address_of_native(const void* native) {
  const std::lock_guard lock(mutex_);
  for (const auto& [start, buffer] : segments_) {
    const Address distance =
        reinterpret_cast<uintptr_t>(native) - reinterpret_cast<uintptr_t>(buffer->native());
    if (segment_start(distance) == 0 && block_holding(start + distance) != nullptr) return start + distance;
  }
  return 0;
}

Allocator::Block* Allocator::take_cached(Pool& pool, int64_t bytes) {
  Block wanted;
  wanted.bytes = bytes;
  const auto best = pool.free_blocks.lower_bound(&wanted);
  if (best == pool.free_blocks.end()) return nullptr;
  Block& block = **best;
  unlist(block);
  return &block;
}

// Changing shapes leave segments that are too small for later ones. So before the cache grows far past the
// demand, the pool gives its unused segments back. Gives the size that the new segment should have.
int64_t Allocator::make_room(Pool& pool, int64_t needed) {
  const int64_t preferred = preferred_segment(needed);
  const int64_t demand = std::max(highest_demand_, statistics_.allocated.bytes.all.current + needed);
  if (demand > demand_at_last_trim_) trims_at_that_demand_ = 0;
  // A trim waits for the device. The margin grows with each, so that no program trims for ever.
  const int64_t margin = demand / 1000 * (150 + trims_at_that_demand_);
  if (pool.is_small || statistics_.reserved.bytes.all.current + preferred <= demand + margin)
    return preferred;
  const int64_t released = release_free_segments(pool);
  if (released == 0) return preferred;
  demand_at_last_trim_ = demand;
  // Once the demand has settled, one segment serves more shapes than its parts did.
  return ++trims_at_that_demand_ > 2 ? std::max(preferred, released) : preferred;
}

Allocator::Block* Allocator::add_segment(Pool& pool, int64_t needed, int64_t preferred) {
  const int64_t bytes = std::max(needed, std::min(preferred, budget_.largest_buffer / alignment * alignment));
  if (bytes > available_under(limit())) return nullptr;
  auto buffer = device_.allocate(bytes);
  if (!buffer) return nullptr;
  const Address address = map_segment(*buffer, device_index_);
  segments_[address] = std::move(buffer);
  ++pool.segments;
  statistics_.reserved.add(pool.is_small, bytes);
  return &(blocks_[address] = Block{address, bytes, 0, &pool, nullptr, nullptr, false, {}});
}

void Allocator::list_as_free(Block& block) {
  block.is_free = true;
  block.pool->free_blocks.insert(&block);
  if (!block.is_whole_segment()) statistics_.stranded.add(block.pool->is_small, block.bytes);
}

void Allocator::unlist(Block& block) {
  block.is_free = false;
  block.pool->free_blocks.erase(&block);
  if (!block.is_whole_segment()) statistics_.stranded.remove(block.pool->is_small, block.bytes);
}

void Allocator::split(Block& block, int64_t bytes) {
  if (block.bytes == bytes) return;
  const Address address = block.address + bytes;
  Block& rest = blocks_[address] =
      Block{address, block.bytes - bytes, 0, block.pool, &block, block.next, false, {}};
  if (rest.next != nullptr) rest.next->previous = &rest;
  block.next = &rest;
  block.bytes = bytes;
  list_as_free(rest);
}

void Allocator::absorb_next(Block& block) {
  const Block& next = *block.next;
  const Address absorbed = next.address;
  block.bytes += next.bytes;
  block.next = next.next;
  if (block.next != nullptr) block.next->previous = &block;
  blocks_.erase(absorbed);
}

void Allocator::return_to_pool(Block* block) {
  statistics_.active.remove(block->pool->is_small, block->bytes);
  if (block->next != nullptr && block->next->is_free) {
    unlist(*block->next);
    absorb_next(*block);
  }
  if (block->previous != nullptr && block->previous->is_free) {
    block = block->previous;
    unlist(*block);
    absorb_next(*block);
  }
  list_as_free(*block);
}

void Allocator::collect_retired(bool wait) {
  for (auto at = retiring_.begin(); at != retiring_.end();) {
    // Here rather than in `free`, which could not report a failure.
    for (auto& users = at->block->other_users; !users.empty(); users.pop_back())
      at->events.push_back(users.back()->record(false));
    const auto has_passed = [&](const auto& event) {
      if (wait) event->wait();
      return event->done();
    };
    if (std::all_of(at->events.begin(), at->events.end(), has_passed)) {
      return_to_pool(at->block);
      at = retiring_.erase(at);
    } else {
      ++at;
    }
  }
}

int64_t Allocator::release_free_segments(Pool& pool) {
  int64_t released = 0;
  for (auto at = pool.free_blocks.begin(); at != pool.free_blocks.end();) {
    Block& block = **at++;
    if (!block.is_whole_segment() || segments_.at(block.address).use_count() > 1) continue;
    if (released == 0) pool.queue->finish();  // queued work may still use the segments
    released += block.bytes;
    statistics_.reserved.remove(pool.is_small, block.bytes);
    unlist(block);
    const Address address = block.address;
    blocks_.erase(address);
    unmap_segment(address);
    segments_.erase(address);
    --pool.segments;
  }
  return released;
}

void Allocator::release_free_segments() {
  for (auto& [owner, pool] : pools_) release_free_segments(pool);
}

int64_t Allocator::available_under(int64_t limit) {
  int64_t bytes = limit - statistics_.reserved.bytes.all.current;
  if (const auto free = device_.free_memory()) bytes = std::min(bytes, *free - budget_.spare);
  return std::max<int64_t>(bytes, 0);
}

int64_t Allocator::available() {
  const std::lock_guard lock(mutex_);
  return available_under(budget_.limit);
}

bool Allocator::fail_after(int64_t allocations) {
  const std::lock_guard lock(mutex_);
  return std::exchange(allocations_until_failure_, allocations) >= 0;
}

void Allocator::fail_allocation(int64_t bytes) {
  ++statistics_.failures;
  const int64_t allocated = statistics_.allocated.bytes.all.current;
  const bool too_large = bytes > budget_.largest_buffer && bytes <= limit();
  fail(ErrorKind::out_of_memory, "gpu:", device_index_, " is out of memory. Tried to allocate ",
       format_bytes(bytes),
       too_large ? ", but the device's largest buffer is " + format_bytes(budget_.largest_buffer) : "",
       ". Of ", format_bytes(limit()), " allowed, ", format_bytes(allocated), " is allocated, ",
       format_bytes(statistics_.reserved.bytes.all.current - allocated), " is cached and ",
       format_bytes(available_under(limit())), " is free. ",
       too_large ? "Split the tensor, or give it a narrower dtype."
                 : "Try a smaller batch, float16 or activation checkpointing, or delete tensors that you no "
                   "longer need.");
}

MemoryStatistics Allocator::statistics() {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

std::vector<SegmentSnapshot> Allocator::snapshot() {
  using State = SegmentSnapshot::State;
  const std::lock_guard lock(mutex_);
  collect_retired(false);
  std::set<const Block*> retiring;
  for (const Retiring& each : retiring_) retiring.insert(each.block);
  std::vector<SegmentSnapshot> segments;
  for (const auto& segment : segments_) {
    const Block* block = &blocks_.at(segment.first);
    auto& listed = segments.emplace_back(SegmentSnapshot{block->pool->is_small, {}}).blocks;
    for (; block != nullptr; block = block->next) {
      const State state = block->is_free               ? State::free
                          : retiring.count(block) != 0 ? State::retiring
                                                       : State::allocated;
      listed.push_back({block->address, block->bytes, block->is_free ? 0 : block->requested, state});
    }
  }
  return segments;
}

void Allocator::reset_peaks() {
  const std::lock_guard lock(mutex_);
  statistics_.for_each_gauge([](MemoryGauge& gauge) { gauge.peak = gauge.current; });
}

void Allocator::reset_totals() {
  const std::lock_guard lock(mutex_);
  statistics_.for_each_gauge([](MemoryGauge& gauge) { gauge.added = gauge.removed = 0; });
  statistics_.retries = statistics_.failures = 0;
}

}  // namespace rekindle
