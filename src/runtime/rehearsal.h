// Compiles kernels ahead of their use, several at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace rekindle {

// While one lives, this thread's launches run nothing, and their kernels are compiled in the background.
// Rehearsed code must touch device memory through launches alone.
class Rehearsal {
 public:
  // What is needed `perhaps` is not compiled before `promote`.
  enum class Need { now, later, perhaps };

  explicit Rehearsal(Need need)
      : outer_(current_), need_(outer_ != nullptr ? std::max(outer_->need_, need) : need) {
    current_ = this;
  }
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { current_ = outer_; }

  static bool is_on() { return current_ != nullptr; }
  // Rehearses a job, as far as it fits the device and its memory. The real run will tell if it does not.
  static void attempt(Need need, const std::function<void()>& job);
  // `name` tells compiles apart, so that each is queued once. Outside a rehearsal it is needed now.
  static void queue(uint64_t name, std::function<void()> compile);
  static void promote();
  // Waits for the whole queue.
  static void finish();
  // Drops the queue, and waits for the compiles that have begun: a compiler may crash if the process exits.
  static void stop() noexcept;

 private:
  static inline thread_local const Rehearsal* current_ = nullptr;
  const Rehearsal* const outer_;
  const Need need_;
};

}  // namespace rekindle
