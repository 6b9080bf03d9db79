#pragma once

#include <cstdint>
#include <string_view>

namespace rekindle::model {

// The hash XXH64, which keeps up with memory. It finds damage, and resists no attacker.
uint64_t xxh64(std::string_view bytes, uint64_t seed);

}  // namespace rekindle::model
