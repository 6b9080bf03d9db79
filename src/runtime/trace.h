// Records when the devices ran each kernel and transfer, for a framework's profiler.
#pragma once

#include <atomic>
#include <functional>

#include "driver/timing.h"
#include "runtime/stream.h"

namespace rekindle::trace {

enum class Kind { kernel, transfer };

// Times are nanoseconds since the system clock's epoch.
struct Record {
  Kind kind;
  std::string name;
  int device, stream;
  uint64_t cause;
  int64_t call_start, call_end;  // on the host
  int64_t start = 0, end = 0;    // on the device
};

inline std::atomic<bool> is_on{false};
// The framework's numbers for the operators that this thread is in, innermost last.
std::vector<uint64_t>& causes();

// `submit` queues the work, and gives the events around it.
void add(Stream& stream, Kind kind, std::string name, const std::function<driver::Interval()>& submit);

// Calls `work`, which queues something other than a Launch on the stream.
template <class Work>
void run(Stream& stream, Kind kind, const char* name, const Work& work) {
  if (!is_on.load(std::memory_order_relaxed)) return work();
  add(stream, kind, name, [&] { return driver::timed_work(stream.queue(), work); });
}

// Waits for the recorded work, and starts an empty trace.
std::vector<Record> take();

}  // namespace rekindle::trace
