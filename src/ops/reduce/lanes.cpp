#include "ops/reduce/lanes.h"

namespace rekindle::ops {

Division divide(int64_t outputs, int64_t length, bool columns, int64_t wanted_groups,
                int64_t quads_of_a_lane) {
  constexpr int64_t threads = default_group_size;
  const int64_t slots_needed = ceil_power_of_two(ceil_div(outputs, columns ? 4 : 1));
  const int64_t useful_lanes = ceil_power_of_two(ceil_div(length, 4));
  Division division;
  if (columns) {
    // 32 quads make a full memory transaction. With outputs enough to fill the device, take more.
    const int64_t slots = std::clamp<int64_t>(slots_needed / ceil_power_of_two(wanted_groups), 32, threads);
    division.lanes = std::min(threads / std::min(slots, slots_needed), useful_lanes);
  } else {
    const bool plenty = outputs * 32 >= wanted_groups * threads;
    division.lanes = std::min(
        useful_lanes, plenty ? std::clamp<int64_t>(useful_lanes / quads_of_a_lane, 8, threads) : threads);
  }
  division.groups = ceil_div(outputs, threads / division.lanes * (columns ? 4 : 1));
  // Split to fill the device, and to keep a thread's serial sum short enough to stay accurate.
  const int64_t per_lane = ceil_div(length, division.lanes);
  const int64_t to_fill = std::min(wanted_groups / division.groups, per_lane / (columns ? 8 : 32));
  const int64_t splits = std::clamp<int64_t>(std::max(to_fill, per_lane / 2048), 1, 4096);
  division.share = round_up(std::max<int64_t>(ceil_div(length, splits), 1), 4);
  division.splits = std::max<int64_t>(ceil_div(length, division.share), 1);
  return division;
}

}  // namespace rekindle::ops
