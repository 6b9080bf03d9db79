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

Allocator::Allocator(driver::Device& device, int device_index, int64_t limit, int64_t max_buffer_bytes)
    : device_(device), device_index_(device_index), limit_(limit), max_buffer_bytes_(max_buffer_bytes) {}

Allocator::~Allocator() {
  for (const auto& segment : segments_) unmap_segment(segment.first);
}

Address Allocator::allocate(int64_t bytes, driver::Queue& queue) {
  if (bytes == 0) return 0;
  const std::lock_guard lock(mutex_);
  if (bytes < 0 || bytes > std::min(limit_, max_buffer_bytes_)) fail_allocation(bytes);
  collect_retired(false);
  // Memory checkers see only the bounds of the driver's buffers, so for them each block is one of its own.
  const bool exact = settings().exact_buffers;
  if (exact) release_free_segments();
  Block wanted;
  wanted.bytes = exact ? round_up(bytes, 4) : round_up(bytes, alignment);
  Pool& pool = pools_[{&queue, wanted.bytes <= largest_small_block}];
  const auto take = [&]() -> Block* {
    const auto best = pool.lower_bound(&wanted);
    if (best == pool.end())
      return add_segment(wanted.bytes, exact ? 0 : preferred_segment(wanted.bytes), pool, queue);
    return pool.extract(best).value();
  };
  Block* block = take();
  if (block == nullptr) {
    ++statistics_.retries;
    collect_retired(true);
    release_free_segments();
    block = take();
  }
  if (block == nullptr) block = add_segment(wanted.bytes, wanted.bytes, pool, queue);
  if (block == nullptr) fail_allocation(bytes);
  block->is_free = false;
  split(*block, wanted.bytes);
  statistics_.allocated_bytes.change(block->bytes);
  statistics_.allocations.change(1);
  return block->address;
}

void Allocator::free(Address address) noexcept {
  if (address == 0) return;
  const std::lock_guard lock(mutex_);
  Block& block = blocks_.find(address)->second;
  statistics_.allocated_bytes.change(-block.bytes);
  statistics_.allocations.change(-1);
  if (block.other_users.empty()) return return_to_pool(&block);
  try {
    Retiring retiring{&block, {}};
    for (driver::Queue* queue : std::exchange(block.other_users, {}))
      retiring.events.push_back(queue->record(false));
    retiring_.push_back(std::move(retiring));
  } catch (const std::exception&) {  // the device is lost, which the next wait reports; never reuse the block
  }
}

void Allocator::record_use(Address address, driver::Queue& queue) {
  if (address == 0) return;
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(address);
  require(found != blocks_.end() && !found->second.is_free,
          "record_stream: the memory is not an allocated block");
  auto& users = found->second.other_users;
  if (&queue != found->second.queue && std::count(users.begin(), users.end(), &queue) == 0)
    users.push_back(&queue);
}

void Allocator::release_cache() {
  const std::lock_guard lock(mutex_);
  collect_retired(true);
  release_free_segments();
}

Allocator::Block* Allocator::add_segment(int64_t needed, int64_t preferred, Pool& pool,
                                         driver::Queue& queue) {
  const int64_t bytes = std::max(needed, std::min(preferred, max_buffer_bytes_ / alignment * alignment));
  if (statistics_.reserved_bytes.current + bytes > limit_) return nullptr;
  auto buffer = device_.allocate(bytes);
  if (!buffer) return nullptr;
  const Address address = map_segment(*buffer, device_index_);
  segments_[address] = std::move(buffer);
  statistics_.reserved_bytes.change(bytes);
  statistics_.segments.change(1);
  return &(blocks_[address] = Block{address, bytes, &pool, &queue, nullptr, nullptr, false, {}});
}

void Allocator::split(Block& block, int64_t bytes) {
  if (block.bytes == bytes) return;
  const Address address = block.address + bytes;
  Block& rest = blocks_[address] =
      Block{address, block.bytes - bytes, block.pool, block.queue, &block, block.next, true, {}};
  if (rest.next != nullptr) rest.next->previous = &rest;
  block.next = &rest;
  block.bytes = bytes;
  block.pool->insert(&rest);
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
  Pool& pool = *block->pool;
  if (block->next != nullptr && block->next->is_free) {
    pool.erase(block->next);
    absorb_next(*block);
  }
  if (block->previous != nullptr && block->previous->is_free) {
    block = block->previous;
    pool.erase(block);
    absorb_next(*block);
  }
  block->is_free = true;
  pool.insert(block);
}

void Allocator::collect_retired(bool wait) {
  retiring_.remove_if([&](const Retiring& retiring) {
    for (const auto& event : retiring.events) {
      if (wait) event->wait();
      if (!event->done()) return false;
    }
    return_to_pool(retiring.block);
    return true;
  });
}

void Allocator::release_free_segments() {
  for (auto& [owner, pool] : pools_) {
    for (auto at = pool.begin(); at != pool.end();) {
      const Block& block = **at;
      if (block.previous != nullptr || block.next != nullptr) {
        ++at;
        continue;
      }
      owner.first->finish();  // queued work may still use the segment
      const Address address = block.address;
      statistics_.reserved_bytes.change(-block.bytes);
      statistics_.segments.change(-1);
      at = pool.erase(at);
      blocks_.erase(address);
      unmap_segment(address);
      segments_.erase(address);
    }
  }
}

int64_t Allocator::available_locked() {
  const int64_t allowed = limit_ - statistics_.reserved_bytes.current;
  return std::min(allowed, device_.free_memory().value_or(allowed));
}

int64_t Allocator::available() {
  const std::lock_guard lock(mutex_);
  return available_locked();
}

void Allocator::fail_allocation(int64_t bytes) {
  ++statistics_.failures;
  const int64_t allocated = statistics_.allocated_bytes.current;
  const bool too_large = bytes > max_buffer_bytes_ && bytes <= limit_;
  fail(ErrorKind::out_of_memory, "gpu:", device_index_, " is out of memory. Tried to allocate ",
       format_bytes(bytes),
       too_large ? ", but the device's largest buffer is " + format_bytes(max_buffer_bytes_) : "", ". Of ",
       format_bytes(limit_), " in all, ", format_bytes(allocated), " is allocated, ",
       format_bytes(statistics_.reserved_bytes.current - allocated), " is cached and ",
       format_bytes(available_locked()),
       " is free. Try a smaller batch, or delete tensors that you no longer need.");
}

MemoryStatistics Allocator::statistics() {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

void Allocator::reset_peaks() {
  const std::lock_guard lock(mutex_);
  auto& s = statistics_;
  for (MemoryGauge* gauge : {&s.allocated_bytes, &s.reserved_bytes, &s.allocations, &s.segments})
    gauge->peak = gauge->current;
}

void Allocator::reset_totals() {
  const std::lock_guard lock(mutex_);
  auto& s = statistics_;
  for (MemoryGauge* gauge : {&s.allocated_bytes, &s.reserved_bytes, &s.allocations, &s.segments})
    gauge->added = gauge->removed = 0;
  s.retries = s.failures = 0;
}

}  // namespace rekindle
