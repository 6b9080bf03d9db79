#pragma once

#include <atomic>

#include "runtime/stream.h"

namespace rekindle {

// A compiled launch, but for its arguments.
struct Submission {
  driver::Kernel* kernel;
  driver::Grid grid;
  const char* name;
  int64_t elements;  // of its largest tensor
  int fault_buffer;  // the argument that gets the fault record of the sender, or -1
  // If the grid is larger, it runs in pieces of this shape. The parameters then start with three indices,
  // which get the place of a piece's first group.
  driver::Grid piece;
  int index_bytes;
  bool ends_job;  // a driver must not gather it with later launches, or together they might be too long
  double work;    // in multiply-adds
  std::shared_ptr<LateKernel> late;  // stands for `kernel`, if that is null

  void send(Stream& stream, driver::Arguments arguments) const;
};

// While one lives, no queue holds this thread's launches back, so a launch that the driver refuses raises.
class ImmediateLaunches {
 public:
  ImmediateLaunches() { ++depth_; }
  ImmediateLaunches(const ImmediateLaunches&) = delete;
  ImmediateLaunches& operator=(const ImmediateLaunches&) = delete;
  ~ImmediateLaunches() { --depth_; }

  static bool are_on() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

// Multiply-adds that a compute unit does in well under a second on the slowest GPU. Tests lower it.
inline std::atomic<double> work_per_compute_unit{0x1p30};

// Whether a display's watchdog might end one launch of so many multiply-adds.
bool is_too_long(const driver::Capabilities& can, double work);
// A part of the grid that is short enough, and still fills the device.
driver::Grid piece_of(const driver::Capabilities& can, driver::Grid grid, double work);

}  // namespace rekindle
