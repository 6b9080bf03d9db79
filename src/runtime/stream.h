#pragma once

#include <list>
#include <mutex>

#include "runtime/address.h"
#include "runtime/fault.h"
#include "runtime/holding_queue.h"
#include "runtime/throttle.h"

namespace rekindle {

class Device;
class Recording;
class Stream;

// A point in a stream's work.
class Event {
 public:
  Event(Stream& stream, bool timed);

  bool done() const { return marker_->done(); }
  // These two raise what the work has met. See ledger.h.
  bool query() const;
  void wait() const;
  double milliseconds_since(const Event& start) const;
  driver::Event& marker() const { return *marker_; }

 private:
  friend class Stream;

  // The recording that the event is part of, while that lasts.
  std::shared_ptr<Recording> open_recording() const;

  Stream* stream_;
  bool timed_, is_recorded_ = false;
  std::weak_ptr<Recording> recording_;
  std::shared_ptr<driver::Event> marker_;
};

// Work on a device, in order. Every wait of the host raises the errors of its thread's ledger.
class Stream {
 public:
  Stream(Device& device, int number);

  Device& device() const { return device_; }
  int number() const { return number_; }
  HoldingQueue& queue() const { return *queue_; }
  Throttle& throttle() { return throttle_; }
  // While there is one, it gets the launches and copies, and a wait of the host raises.
  Recording* recording() const { return recording_.load(std::memory_order_relaxed); }

  // These wait, so that the host's memory is free to use on return.
  void upload(Address to, const void* from, int64_t bytes);
  void download(void* to, Address from, int64_t bytes);
  // These do not. The host's memory must stay untouched until the stream has passed them.
  void start_upload(Address to, const void* from, int64_t bytes);
  void start_download(void* to, Address from, int64_t bytes);
  // The event for that. If it cannot be made, the stream has finished.
  Event end_of_transfer();
  void copy(Address to, Address from, int64_t bytes);

  void wait_for(const Event& event);
  bool idle() { return Event(*this, false).query(); }
  void synchronize();

  // A wait that leaves the ledgers alone.
  void finish();

  // Every argument of a kernel needs a buffer, also one that is never read.
  driver::Location placeholder() const { return {placeholder_.get(), 0}; }
  FaultSlot& add_fault_slot();

 private:
  friend class Event;
  friend class Recording;

  driver::Location locate(Address address) const;
  std::shared_ptr<driver::Event> record(bool timed);
  std::vector<std::pair<FaultSlot*, uint64_t>> publish_faults();
  void end_wait();

  Device& device_;
  const int number_;
  const std::unique_ptr<HoldingQueue> queue_;
  const std::unique_ptr<driver::Buffer> placeholder_;
  Throttle throttle_;
  std::atomic<Recording*> recording_{nullptr};
  std::mutex slots_mutex_;
  std::list<FaultSlot> fault_slots_;
};

}  // namespace rekindle
