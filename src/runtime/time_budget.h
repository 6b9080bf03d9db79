#pragma once

#include <chrono>

namespace rekindle {

// Seconds to spend on one run of requests. A pause ends the run, and the next gets the whole time again.
class TimeBudget {
 public:
  explicit TimeBudget(double seconds) : seconds_(seconds), left_(seconds) {}

  // Call before the work.
  bool has_time() {
    constexpr double pause = 2;
    if (lap() > pause) renew();
    return left_ > 0;
  }
  void renew() { left_ = seconds_; }
  // Call after it.
  void charge() { left_ -= lap(); }

 private:
  using Clock = std::chrono::steady_clock;

  double lap() {
    const Clock::time_point before = last_;
    last_ = Clock::now();
    return std::chrono::duration<double>(last_ - before).count();
  }

  double seconds_, left_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace rekindle
