#include "runtime/pinned_pool.h"

#include <algorithm>

#include "base/integers.h"
#include "base/recovery.h"
#include "runtime/device.h"
#include "runtime/recording.h"

namespace rekindle {

void* PinnedPool::allocate(Device& device, int64_t bytes) {
  // Eight sizes between powers of two: enough reuse, and little locked memory wasted.
  const int64_t size = round_up(bytes, std::max<int64_t>(ceil_power_of_two(bytes) / 16, 4096));
  const std::lock_guard lock(mutex_);
  collect_retired(false);
  Block* block = take_idle(size);
  if (block == nullptr) {
    constexpr int64_t allowance =
        16 << 20;  // unpinning waits for the device, which small blocks do not repay
    shrink_to(2 * std::max(highest_demand_, demand_ + size) + allowance - size);
    std::unique_ptr<driver::PinnedBuffer> buffer;
    const auto pin = [&] { buffer = device.driver().allocate_pinned(size); };
    if (!attempt({ErrorKind::out_of_memory}, pin)) {
      collect_retired(true);
      shrink_to(0);
      pin();
    }
    block = &blocks_[buffer->data()];
    *block = {std::move(buffer), size, 0, {}};
    held_ += size;
  }
  block->requested = size;
  demand_ += size;
  highest_demand_ = std::max(highest_demand_, demand_);
  return block->buffer->data();
}

// The smallest that is large enough, unless it would be half empty.
PinnedPool::Block* PinnedPool::take_idle(int64_t bytes) {
  auto best = idle_.end();
  for (auto at = idle_.begin(); at != idle_.end(); ++at) {
    const int64_t size = (*at)->bytes;
    if (size >= bytes && size < 2 * bytes && (best == idle_.end() || size < (*best)->bytes)) best = at;
    if (size == bytes) break;
  }
  if (best == idle_.end()) return nullptr;
  Block* const block = *best;
  idle_.erase(best);
  return block;
}

void PinnedPool::collect_retired(bool wait) {
  const auto has_passed = [&](const auto& use) {
    if (wait) use.second.marker().wait();
    return use.second.done();
  };
  for (auto next = retiring_.begin(); next != retiring_.end();) {
    const auto at = next++;
    Block& block = **at;
    if (block.buffer.use_count() > 1) continue;
    if (!std::all_of(block.last_uses.begin(), block.last_uses.end(), has_passed)) continue;
    block.last_uses.clear();
    demand_ -= block.requested;
    idle_.splice(idle_.end(), retiring_, at);
  }
}

void PinnedPool::shrink_to(int64_t bytes) {
  for (; held_ > bytes && !idle_.empty(); idle_.pop_front()) {
    held_ -= idle_.front()->bytes;
    blocks_.erase(idle_.front()->buffer->data());
  }
}

void PinnedPool::release_cache() {
  if (in_bad_fork()) return;
  const std::lock_guard lock(mutex_);
  collect_retired(true);
  shrink_to(0);
  highest_demand_ = demand_;
}

void PinnedPool::free(void* start) noexcept {
  if (start == nullptr || in_bad_fork()) return;
  const std::lock_guard lock(mutex_);
  retiring_.push_back(find(start));
}

PinnedPool::Block* PinnedPool::find(const void* pointer) {
  const auto after = blocks_.upper_bound(pointer);
  if (after == blocks_.begin()) return nullptr;
  auto& [start, block] = *std::prev(after);
  return pointer < static_cast<const char*>(start) + block.bytes ? &block : nullptr;
}

bool PinnedPool::holds(const void* pointer) {
  if (in_bad_fork()) return false;
  const std::lock_guard lock(mutex_);
  return find(pointer) != nullptr;
}

void PinnedPool::record_use(const void* pointer, Stream& stream) {
  const Event end = stream.end_of_transfer();
  const std::lock_guard lock(mutex_);
  Block& block = *find(pointer);
  block.last_uses.insert_or_assign(&stream, end);
  if (Recording* recording = stream.recording()) recording->keep_alive(block.buffer);
}

PinnedPool& pinned_pool() {
  static PinnedPool& only = *new PinnedPool;  // tensors may be freed after static destructors have run
  return only;
}

void upload_in_pieces(Stream& stream, Address to, std::string_view bytes) {
  constexpr size_t piece_bytes = 1 << 20;
  if (bytes.size() <= piece_bytes || stream.device().info().is_cpu)
    return stream.upload(to, bytes.data(), static_cast<int64_t>(bytes.size()));
  const auto give_back = [](void* piece) { pinned_pool().free(piece); };
  for (size_t done = 0; done < bytes.size(); done += piece_bytes) {
    const std::unique_ptr<void, decltype(give_back)> piece(
        pinned_pool().allocate(stream.device(), piece_bytes), give_back);
    const size_t count = bytes.copy(static_cast<char*>(piece.get()), piece_bytes, done);
    stream.start_upload(to + done, piece.get(), static_cast<int64_t>(count));
    pinned_pool().record_use(piece.get(), stream);
  }
}

}  // namespace rekindle
