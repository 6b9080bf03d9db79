#include "runtime/launch_list.h"

#include "base/integers.h"
#include "runtime/counters.h"
#include "runtime/workspace.h"

namespace rekindle {
namespace {

constexpr int scratch_tensor = -1, most_tensors = 1 << 19;  // stand-ins lie below all real addresses
constexpr Address quad_alignment = 32;                      // of the widest real dtype

struct Unpreparable : std::exception {};

int tensor_at(Address address) { return static_cast<int>(address >> segment_offset_bits) - 2; }

}  // namespace

// In the middle of its range, since a job may point before a tensor's first element.
Address LaunchList::stand_in(int tensor) {
  return (Address{2} * (tensor + 2) + 1) << (segment_offset_bits - 1);
}

std::optional<LaunchList> LaunchList::prepare(Stream& stream, const std::function<void()>& job) {
  LaunchList list;
  in_preparation_ = &list;
  const std::shared_ptr<void> ending(nullptr, [](void*) { in_preparation_ = nullptr; });
  try {
    job();
  } catch (const Unpreparable&) {
    return std::nullopt;
  }
  if (list.scratch_bytes_ > stream.device().capabilities().max_buffer_bytes) return std::nullopt;
  return list;
}

void LaunchList::refuse_preparation() {
  if (in_preparation_ != nullptr) throw Unpreparable();
}

void LaunchList::add(const Submission& submission, const driver::Arguments& arguments) {
  const auto* bytes = static_cast<const unsigned char*>(arguments.parameters);
  entries_.push_back({submission,
                      {arguments.buffers, arguments.buffers + arguments.buffer_count},
                      {bytes, bytes + arguments.parameter_bytes}});
  for (const driver::Location& buffer : entries_.back().buffers) {
    if (buffer.buffer != nullptr) continue;
    const int tensor = tensor_at(buffer.offset);
    if (tensor < scratch_tensor || tensor >= most_tensors) throw Unpreparable();  // memory of its own
    if (tensor != scratch_tensor && std::count(tensors_.begin(), tensors_.end(), tensor) == 0)
      tensors_.push_back(tensor);
  }
}

Address LaunchList::borrow(int64_t bytes) {
  if (bytes == 0) return 0;
  const int64_t start = loans_.empty() ? 0 : loans_.back().end;
  loans_.push_back({stand_in(scratch_tensor) + start, start + round_up(bytes, Allocator::alignment)});
  scratch_bytes_ = std::max(scratch_bytes_, loans_.back().end);
  return loans_.back().address;
}

void LaunchList::give_back(Address address) {
  const auto is_it = [&](const Loan& loan) { return loan.address == address; };
  loans_.erase(std::remove_if(loans_.begin(), loans_.end(), is_it), loans_.end());
}

bool LaunchList::run(Stream& stream, const std::vector<Address>& tensors) const {
  const auto is_misaligned = [&](int tensor) { return tensors[tensor] % quad_alignment != 0; };
  if (std::any_of(tensors_.begin(), tensors_.end(), is_misaligned)) return false;
  const Workspace scratch(stream, Dtype::u8, scratch_bytes_);
  if (!scratch) return false;
  for (const Entry& entry : entries_) {
    FixedVector<driver::Location, driver::max_launch_buffers> buffers;
    for (const driver::Location& buffer : entry.buffers) {
      buffers.push_back(buffer);
      if (buffer.buffer != nullptr) continue;
      const int tensor = tensor_at(buffer.offset);
      const Address start = tensor == scratch_tensor ? scratch->address : tensors[tensor];
      buffers.back() = resolve(start + (buffer.offset - stand_in(tensor)), stream.device().index());
    }
    entry.submission.send(
        stream, {buffers.begin(), buffers.size(), entry.parameters.data(), entry.parameters.size()});
  }
  counters.prepared_launches.fetch_add(static_cast<int64_t>(entries_.size()), std::memory_order_relaxed);
  return true;
}

}  // namespace rekindle
