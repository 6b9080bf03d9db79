#pragma once

#include <cstdint>

namespace rekindle {

class Ledger;

// Who allocated a block of memory, and when. See ledger.h.
struct Origin {
  Ledger* ledger = nullptr;
  uint64_t round = 0;
};

}  // namespace rekindle
