#pragma once

#include <functional>

#include "runtime/key.h"
#include "runtime/stream.h"

namespace rekindle {

// Ways to do one job, as numbers that keep their meaning between runs. The first is the default.
using Candidates = FixedVector<int, 16>;

struct Trial {
  // Compiles a candidate's kernels. Several run at once, on threads of their own.
  std::function<void(int)> prepare;
  // Does the job, into scratch memory: tuning must not change a user's tensors.
  std::function<void(int)> run;
};

// Times candidates once for each class of shapes, and remembers the winner on disk.
class Tuner {
 public:
  explicit Tuner(const driver::DeviceInfo& info) : info_(info) {}

  // False under REKINDLE_TUNE=0, on a CPU device, and while results must be reproducible.
  bool enabled() const;

  // `kernel_file` is part of the key, so that a changed kernel is tuned again.
  // `plan` is called only for a new class, and returns a Trial.
  template <class Plan>
  int choose(Stream& stream, const char* kernel_file, const Key& shape_class, const Candidates& candidates,
             const Plan& plan) {
    Key key = shape_class;
    return winners_.get(key.add(reinterpret_cast<uintptr_t>(kernel_file)),
                        [&] { return recall_or_time(stream, kernel_file, shape_class, candidates, plan); });
  }

  // The framework tells when results must be reproducible.
  static inline std::atomic<bool (*)()> deterministic{nullptr};
  // For tests and benchmarks: if not negative, operators use this candidate wherever it fits.
  static inline std::atomic<int> forced{-1};

 private:
  int recall_or_time(Stream& stream, const char* kernel_file, const Key& shape_class,
                     const Candidates& candidates, const std::function<Trial()>& plan);

  const driver::DeviceInfo& info_;
  OnceMap<int> winners_;
};

}  // namespace rekindle
