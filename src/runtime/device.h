#pragma once

#include <array>

#include "base/error.h"
#include "runtime/allocator.h"
#include "runtime/dtype.h"
#include "runtime/stream.h"

namespace rekindle {

class KernelCache;
class Tuner;

// One GPU, with all that the runtime keeps for it.
class Device {
 public:
  static constexpr int stream_count = 33;  // the default stream and a pool

  Device(std::shared_ptr<driver::Device> driver, int index);
  ~Device();

  int index() const { return index_; }
  driver::Device& driver() const { return *driver_; }
  // As REKINDLE_PROFILE leaves it.
  const driver::DeviceInfo& info() const { return info_; }
  const driver::Capabilities& capabilities() const { return info_.capabilities; }
  Allocator& allocator() { return allocator_; }
  int64_t memory_limit() const { return allocator_.limit(); }
  KernelCache& kernels() { return *kernels_; }
  Tuner& tuner() { return *tuner_; }

  // Raises for a dtype that the device cannot compute in.
  void require_support(Dtype dtype) const {
    if (needs_fp64(dtype) && !capabilities().fp64) {
      fail(ErrorKind::unsupported, info_.name, " has no double precision, so it cannot hold or compute ",
           dtype, ". Convert to float32 first.");
    }
  }

  // Stream 0 is the default. Streams are made at their first use, and never destroyed.
  Stream& stream(int number = 0);
  Stream& next_pooled_stream() { return stream(1 + static_cast<int>(pooled_++ % (stream_count - 1))); }
  void synchronize();
  // Waits for all work, and raises no fault.
  void drain();

  // Whether another library may have queued work on memory that we use. See sharing.h.
  bool shares_memory() const { return shares_memory_.load(std::memory_order_relaxed); }
  void begin_sharing_memory() {
    if (!shares_memory_.exchange(true)) drain();
  }

  // For callers that share the default stream, so that the runs of one come whole, with only its own faults.
  std::mutex& turn() { return turn_; }

  // For queued work that was given up, so that its results are wrong. The host's next wait raises.
  void report_failure(const std::string& message);
  void raise_failure();

 private:
  const std::shared_ptr<driver::Device> driver_;
  const int index_;
  const driver::DeviceInfo info_;
  Allocator allocator_;
  const std::unique_ptr<KernelCache> kernels_;
  const std::unique_ptr<Tuner> tuner_;
  std::mutex streams_mutex_, turn_;
  std::array<std::atomic<Stream*>, stream_count> streams_{};
  std::atomic<unsigned> pooled_{0};
  std::atomic<bool> shares_memory_{false};
  std::mutex failure_mutex_;
  std::atomic<bool> has_failure_{false};
  std::string failure_;
};

// The first of these calls opens the drivers.
int device_count();
// Raises, and says why, if there is no such device or the process is a forked child.
Device& device_at(int index);

bool drivers_are_open();
// True in a child that was forked after the drivers were opened. Drivers do not survive that.
bool in_bad_fork();
// For the end of the process, since drivers may crash if it exits under running kernels. It waits for all
// work. An error that nothing has raised is printed, and the process will exit with the status 1.
void drain_devices() noexcept;

}  // namespace rekindle
