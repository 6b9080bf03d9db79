#pragma once

#include <array>
#include <functional>

#include "runtime/key.h"
#include "runtime/stream.h"
#include "runtime/time_budget.h"
#include "runtime/view.h"

namespace rekindle {

// Ways to do one job, as numbers that keep their meaning between runs. The first is the default.
struct Candidates : FixedVector<int, 16> {
  using FixedVector::FixedVector;
  int while_cold() const { return stopgap >= 0 ? stopgap : (*this)[0]; }

  int stopgap = -1;  // if there is one: quicker to compile, and good enough until the class is hot
};

// Does the job with a candidate, into scratch memory: tuning must not change a user's tensors.
// The tuner first calls it under a Rehearsal, so that all candidates compile at once.
using Trial = std::function<void(int)>;

// Jobs that share a winner: those of one kind whose sizes round up to the same powers of two.
struct ShapeClass {
  Key kind;
  Dims sizes;
};

// Times candidates once for each class of shapes that turns out to be hot, and remembers the winner on disk.
// A class is hot when it comes again in a later round, or very often. A round ends when the host waits for a
// result, or when the class that opened it comes again. So the first step of a program takes the defaults.
class Tuner {
 public:
  // In multiply-adds. Below it, launching costs more than computing. Tests lower it.
  static inline std::atomic<double> least_work{3e7};

  Tuner(const driver::DeviceInfo& info, double seconds) : info_(info), budget_(seconds) {}
  // A compiler that takes one kernel at a time is slow enough without the candidates.
  explicit Tuner(const driver::DeviceInfo& info) : Tuner(info, info.compiles_in_parallel ? 15 : 5) {}

  // False under REKINDLE_TUNE=0, on a CPU device, and while results must be reproducible.
  bool enabled() const;

  // `kernel_file` is part of the key, so that a changed kernel is tuned again.
  // Only for a class with no winner, `rank` is called for the Candidates and `plan` for a Trial.
  // A class that comes when the time for tuning is used up keeps its default until the process ends, and a
  // later process times it.
  template <class Rank, class Plan>
  int choose(Stream& stream, const char* kernel_file, const ShapeClass& shape_class, const Rank& rank,
             const Plan& plan) {
    Choice& choice = choice_for(kernel_file, shape_class);
    const int winner = known_winner(choice, kernel_file, shape_class);
    return winner >= 0 ? winner : decide(stream, choice, rank(), plan);
  }

  void end_round() {
    if (opener_.load(std::memory_order_relaxed) != nullptr && opener_.exchange(nullptr) != nullptr) ++round_;
  }
  // Grows when a class is settled. Launches that could not be prepared before may then be.
  uint64_t revision() const { return revision_; }

  // For tests, while no other thread uses the device: every class is timed again, at its first use.
  void forget() {
    ++generation_;
    budget_.renew();
  }

  // The framework tells when results must be reproducible.
  static inline std::atomic<bool (*)()> deterministic{nullptr};
  // For tests and benchmarks: if not negative, operators use this candidate wherever it fits.
  static inline std::atomic<int> forced{-1};

 private:
  struct Choice {
    std::string disk_key;
    std::atomic<int> winner{-1};
    // The first few sizes that the class has met. It varies once it meets more.
    std::array<std::atomic<uint64_t>, 4> sizes{};
    std::atomic<bool> varies{false};
    int cold_uses = 0;  // this and the next are under `timing_`
    uint64_t first_round = 0;
    bool* kind_is_hot = nullptr;  // shared by the classes that differ only in their sizes

    int keep_timed(int candidate);                                 // for later processes too
    int use_untimed(int candidate) { return winner = candidate; }  // for this process only
    void meet(const Dims& exact);
  };

  Choice& choice_for(const char* kernel_file, const ShapeClass& shape_class);
  int known_winner(Choice& choice, const char* kernel_file, const ShapeClass& shape_class);
  bool turns_hot(Choice& choice);
  int decide(Stream& stream, Choice& choice, const Candidates& candidates,
             const std::function<Trial()>& plan);

  const driver::DeviceInfo& info_;
  OnceMap<std::unique_ptr<Choice>> choices_;
  OnceMap<bool> hot_kinds_;
  std::recursive_mutex timing_;
  TimeBudget budget_;
  std::atomic<const Choice*> opener_{nullptr};
  std::atomic<uint64_t> round_{0}, revision_{0};
  uint64_t generation_ = 0;  // a part of every key
};

}  // namespace rekindle
