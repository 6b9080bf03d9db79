// The one way to go on after an error: name the kinds that the caller has an answer to.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.h"

namespace rekindle {

// For the process, by ErrorKind.
inline std::array<std::atomic<int64_t>, static_cast<size_t>(ErrorKind::lost) + 1> recoveries{};

inline void count_recovery(ErrorKind kind) { ++recoveries[static_cast<size_t>(kind)]; }

// False if the job failed in one of these ways. Any other error passes.
template <class Job>
bool attempt(std::initializer_list<ErrorKind> kinds, const Job& job) {
  try {
    job();
    return true;
  } catch (const Failure& failure) {
    if (std::find(kinds.begin(), kinds.end(), failure.kind()) == kinds.end()) throw;
    count_recovery(failure.kind());
    return false;
  }
}

}  // namespace rekindle
