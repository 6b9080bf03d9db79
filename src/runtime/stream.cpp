#include "runtime/stream.h"

#include "runtime/backlog.h"
#include "runtime/counters.h"
#include "runtime/device.h"
#include "runtime/launch_list.h"
#include "runtime/ledger.h"
#include "runtime/recording.h"
#include "runtime/trace.h"
#include "runtime/tuner.h"
#include "runtime/waiting.h"

namespace rekindle {
namespace {

// Less than this takes a GPU some 0.3 ms if memory is the limit, and at worst under a second.
bool may_take_long(const Stream& stream) {
  return backlog_of(stream).load(std::memory_order_relaxed) >> 20 >=
         stream.device().capabilities().compute_units;
}

}  // namespace

void wait_for_backlog(Stream& stream) {
  stream.queue().await_kernels();
  if (may_take_long(stream)) {
    const Event end(stream, false);
    Wait().until([&] { return end.done(); });
  }
  backlog_of(stream).store(0, std::memory_order_relaxed);
}

Event::Event(Stream& stream, bool timed) : stream_(&stream), timed_(timed), marker_(stream.record(timed)) {
  if (Recording* recording = stream.recording()) {
    is_recorded_ = true;
    recording_ = recording->weak_from_this();
  }
}

std::shared_ptr<Recording> Event::open_recording() const {
  const std::shared_ptr<Recording> recording = recording_.lock();
  return recording && recording->is_open() ? recording : nullptr;
}

bool Event::query() const {
  if (open_recording()) Recording::refuse("asks whether the device has reached an event");
  if (!done()) return false;
  stream_->device().raise_failure();
  Ledger::current().raise_errors();
  return true;
}

void Event::wait() const {
  if (open_recording()) Recording::refuse("waits for an event");
  if (may_take_long(*stream_) && !done()) Wait().until([this] { return done(); });
  marker_->wait();
  stream_->device().raise_failure();
  Ledger::current().raise_errors();
}

double Event::milliseconds_since(const Event& start) const {
  require(timed_ && start.timed_,
          "Both events must be created with enable_timing=True to give an elapsed time");
  require(&stream_->device() == &start.stream_->device(),
          "Both events must be on one device to give an elapsed time");
  require(!is_recorded_ && !start.is_recorded_, "Events inside a graph have no elapsed time");
  require(done() && start.done(), "Both events must be completed before calculating elapsed time");
  return marker_->milliseconds_since(*start.marker_);
}

Stream::Stream(Device& device, int number)
    : device_(device),
      number_(number),
      queue_(std::make_unique<HoldingQueue>(number == 0 ? device.driver().create_default_queue()
                                                        : device.driver().create_queue())),
      placeholder_(device.driver().allocate(sizeof(FaultRecord))) {
  if (!placeholder_)
    fail(ErrorKind::out_of_memory, "gpu:", device.index(), " has no memory left for a stream");
}

driver::Location Stream::locate(Address address) const {
  LaunchList::refuse_preparation();
  return resolve(address, device_.index());
}

void Stream::start_upload(Address to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (Recording* open = recording())
    return open->add([=](Stream& stream) { stream.start_upload(to, from, bytes); }, {to});
  trace::run(*this, trace::Kind::transfer, "Memcpy HtoD", [&] { queue_->upload(locate(to), from, bytes); });
  counters.bytes_to_device += bytes;
}

void Stream::start_download(void* to, Address from, int64_t bytes) {
  if (bytes == 0) return;
  if (Recording* open = recording())
    return open->add([=](Stream& stream) { stream.start_download(to, from, bytes); }, {from});
  trace::run(*this, trace::Kind::transfer, "Memcpy DtoH", [&] { queue_->download(to, locate(from), bytes); });
  counters.bytes_to_host += bytes;
}

// These can be interrupted only before their transfer starts, because the caller then frees the host's
// memory.
void Stream::upload(Address to, const void* from, int64_t bytes) {
  Recording::refuse(*this, "copies from the host, and not from pinned memory with non_blocking=True");
  wait_for_backlog(*this);
  start_upload(to, from, bytes);
  end_wait();
}

void Stream::download(void* to, Address from, int64_t bytes) {
  Recording::refuse(*this, "reads a result on the host");
  wait_for_backlog(*this);
  start_download(to, from, bytes);
  device_.tuner().end_round();
  end_wait();
}

Event Stream::end_of_transfer() {
  try {
    return {*this, false};
  } catch (const Failure&) {
    queue_->finish();
    throw;
  }
}

void Stream::copy(Address to, Address from, int64_t bytes) {
  if (bytes == 0) return;
  if (Recording* open = recording())
    return open->add([=](Stream& stream) { stream.copy(to, from, bytes); }, {to, from});
  trace::run(*this, trace::Kind::transfer, "Memcpy DtoD",
             [&] { queue_->copy(locate(to), locate(from), bytes); });
}

void Stream::wait_for(const Event& event) {
  if (const std::shared_ptr<Recording> open = event.open_recording()) return open->join(*this);
  // A replay may come on any stream.
  recording() != nullptr ? event.marker().wait() : queue_->wait_for(event.marker());
}

void Stream::synchronize() {
  Recording::refuse(*this, "waits for the device");
  wait_for_backlog(*this);
  device_.tuner().end_round();
  end_wait();
}

void Stream::end_wait() {
  finish();
  device_.raise_failure();
  Ledger& ledger = Ledger::current();
  ledger.raise_errors();
  ledger.end_round();
}

void Stream::finish() {
  std::vector<std::pair<FaultSlot*, uint64_t>> published;
  try {
    published = publish_faults();
  } catch (const Failure&) {
    queue_->finish();  // a transfer may be under way, and the caller will free its host memory
    throw;
  }
  queue_->finish();
  for (const auto& [slot, count] : published) slot->confirm(count);
}

std::shared_ptr<driver::Event> Stream::record(bool timed) {
  const auto published = publish_faults();
  std::shared_ptr<driver::Event> marker = queue_->record(timed);
  for (const auto& [slot, count] : published) slot->confirm(count, marker);
  return marker;
}

FaultSlot& Stream::add_fault_slot() {
  const std::lock_guard lock(slots_mutex_);
  return fault_slots_.emplace_back(device_.driver(), *queue_);
}

std::vector<std::pair<FaultSlot*, uint64_t>> Stream::publish_faults() {
  const std::lock_guard lock(slots_mutex_);
  std::vector<std::pair<FaultSlot*, uint64_t>> published;
  for (FaultSlot& slot : fault_slots_) {
    if (slot.is_open()) published.emplace_back(&slot, slot.publish());
  }
  return published;
}

}  // namespace rekindle
