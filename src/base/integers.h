#pragma once

#include <cstdint>

namespace rekindle {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }
constexpr int ceil_log2(int64_t value) { return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1); }
constexpr int64_t ceil_power_of_two(int64_t value) { return int64_t{1} << ceil_log2(value); }

}  // namespace rekindle
