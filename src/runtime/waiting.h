// Long waits of the host: the user can interrupt them, and is told when kernels take long to prepare.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

namespace rekindle {

// A framework's way to learn that the user wants to stop. It lives as long as one wait.
class InterruptSource {
 public:
  virtual ~InterruptSource() = default;
  // Throws the framework's own exception, which is no Failure, so that nothing recovers from it.
  virtual void check() = 0;

  // May give null, for a thread that the user cannot interrupt.
  static inline std::atomic<std::unique_ptr<InterruptSource> (*)()> make{nullptr};
};

// While one lives, this thread's waits do not ask the framework, so they may hold locks.
class Uninterrupted {
 public:
  Uninterrupted() { ++depth_; }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { --depth_; }

  static bool is_on() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

class Wait {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds check_period{50};

  // A source may miss what the user did before it was made, so make the Wait before the work starts, and
  // hold no lock.
  Wait();

  // Throws if the user wants to stop. The framework may run any code here, so hold no lock
  // that an operator needs.
  void check();
  // Says that the wait so far went to compiling or tuning. Five seconds of that, back to back, print a line.
  void count_as_preparing() const;

  // Polls `done`, and lags it by a small share of the wait at most.
  void until(const std::function<bool()>& done);

 private:
  const Clock::time_point start_ = Clock::now();
  std::unique_ptr<InterruptSource> source_;
};

}  // namespace rekindle
