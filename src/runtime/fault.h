#pragma once

#include <mutex>
#include <string>

#include "base/error.h"
#include "driver/driver.h"

namespace rekindle {

// A place where a kernel may meet bad data, such as an index out of range. Make one static object for each.
// In `message`, {value} and {bound} stand for the two numbers that the kernel gives REPORT_FAULT.
class FaultSite {
 public:
  FaultSite(ErrorKind kind, std::string message);
  int number() const { return number_; }

 private:
  int number_;
};

// What kernels write, in device memory. `site` is zero while there is no fault.
struct FaultRecord {
  uint32_t site = 0, padding = 0;
  int64_t value = 0, bound = 0;
};

[[noreturn]] void raise_fault(const FaultRecord& record);

// A record on a device, with a copy on the host that follows it in its queue's order. So the host learns of
// a fault by any wait that depends on it, with no transfer of its own.
class FaultSlot {
 public:
  FaultSlot(driver::Device& device, driver::Queue& queue);

  driver::Location location() const { return {record_.get(), 0}; }
  // Call after launching a kernel that may write the record.
  void expect();
  // Queues the copy, if one is due. `confirm` takes the result, with an event after the copy, or with none
  // once the queue has finished.
  uint64_t publish();
  void confirm(uint64_t published, std::shared_ptr<driver::Event> arrival = nullptr);
  // Whether a fault is there, or may still come.
  bool is_open();
  // The fault that has reached the host, if any. It clears the record.
  std::optional<FaultRecord> take();

 private:
  void clear();
  bool has_fault() const { return static_cast<const volatile FaultRecord*>(copy_->data())->site != 0; }

  driver::Queue& queue_;
  const std::unique_ptr<driver::Buffer> record_;
  const std::unique_ptr<driver::PinnedBuffer> copy_;
  std::mutex mutex_;
  uint64_t expected_ = 0, published_ = 0, confirmed_ = 0;  // counts of launches
  std::shared_ptr<driver::Event> arrival_;                 // of the copy that `confirmed_` stands for
};

}  // namespace rekindle
