// A kernel over many tensors cannot follow stored pointers. It binds their few memory segments as slots, and
// finds each tensor by a slot's number and an offset.
#pragma once

#include <algorithm>

#include "runtime/launch.h"

namespace rekindle::ops {

using ItemAddresses = FixedVector<Address, 7>;  // their slots' numbers fit one 32-bit word

template <int slot_count>
class SegmentSlots {
 public:
  bool has_room_for(const ItemAddresses& operands) const {
    const auto is_unbound = [&](Address address) { return slot_of(address) == segments_.size(); };
    return segments_.size() + std::count_if(operands.begin(), operands.end(), is_unbound) <= slot_count;
  }

  // Gives four bits of slot for each operand.
  int64_t bind(const ItemAddresses& operands) {
    int64_t slots = 0;
    for (int i = 0; i < operands.size(); ++i) {
      const int slot = slot_of(operands[i]);
      if (slot == segments_.size()) segments_.push_back(segment_start(operands[i]));
      slots |= int64_t{slot} << 4 * i;
    }
    return slots;
  }

  // For segment_slots.kernel. The slots are free again afterwards.
  void declare(Launch& launch, Dtype dtype) {
    constexpr std::array<const char*, 12> names{"slot0", "slot1", "slot2", "slot3", "slot4",  "slot5",
                                                "slot6", "slot7", "slot8", "slot9", "slot10", "slot11"};
    static_assert(slot_count == 11 || slot_count == 12);
    launch.define_text("LAST_SLOT", names[slot_count - 1]);
    for (int slot = 0; slot < slot_count; ++slot)
      launch.output(names[slot], View::contiguous(segments_[slot < segments_.size() ? slot : 0], dtype, {}));
    segments_.truncate(0);
  }

 private:
  int slot_of(Address address) const {
    return static_cast<int>(std::find(segments_.begin(), segments_.end(), segment_start(address)) -
                            segments_.begin());
  }

  FixedVector<Address, slot_count> segments_;
};

}  // namespace rekindle::ops
