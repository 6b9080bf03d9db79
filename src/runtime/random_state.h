#pragma once

#include <cstdint>
#include <memory>

namespace rekindle {

// A place in the Philox sequence. Each launch needs an offset of its own.
struct RandomState {
  uint64_t seed = 0, offset = 0;
  // A place that was taken during a recording is taken anew for each replay, and this is the latest.
  std::shared_ptr<const RandomState> of_replay{};
};

}  // namespace rekindle
