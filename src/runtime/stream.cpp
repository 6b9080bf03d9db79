#include "runtime/stream.h"

#include "runtime/counters.h"
#include "runtime/device.h"
#include "runtime/fault.h"

namespace rekindle {
namespace {
const FaultRecord no_fault;
}

Event::Event(Stream& stream, bool timed)
    : stream_(&stream), timed_(timed), marker_(stream.queue().record(timed)) {}

void Event::wait() const {
  marker_->wait();
  stream_->poll_fault();
}

double Event::milliseconds_since(const Event& start) const {
  require(timed_ && start.timed_,
          "Both events must be created with enable_timing=True to give an elapsed time");
  require(&stream_->device() == &start.stream_->device(),
          "Both events must be on one device to give an elapsed time");
  require(done() && start.done(), "Both events must be completed before calculating elapsed time");
  return marker_->milliseconds_since(*start.marker_);
}

Stream::Stream(Device& device, int number)
    : device_(device),
      number_(number),
      queue_(device.driver().create_queue()),
      fault_record_(device.driver().allocate(sizeof(FaultRecord))) {
  if (!fault_record_)
    fail(ErrorKind::out_of_memory, "gpu:", device.index(), " has no memory left for a stream");
  queue_->upload(fault_record(), &no_fault, sizeof no_fault);
  queue_->finish();
}

void Stream::start_upload(Address to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  queue_->upload(resolve(to, device_.index()), from, bytes);
  counters.bytes_to_device += bytes;
}

void Stream::start_download(void* to, Address from, int64_t bytes) {
  if (bytes == 0) return;
  queue_->download(to, resolve(from, device_.index()), bytes);
  counters.bytes_to_host += bytes;
}

void Stream::upload(Address to, const void* from, int64_t bytes) {
  start_upload(to, from, bytes);
  synchronize();
}

void Stream::download(void* to, Address from, int64_t bytes) {
  start_download(to, from, bytes);
  synchronize();
}

void Stream::copy(Address to, Address from, int64_t bytes) {
  if (bytes > 0) queue_->copy(resolve(to, device_.index()), resolve(from, device_.index()), bytes);
}

void Stream::synchronize() {
  queue_->finish();
  const std::lock_guard lock(fault_mutex_);
  if (may_have_fault_.exchange(false)) check_fault();
}

void Stream::poll_fault() {
  const std::lock_guard lock(fault_mutex_);
  if (!may_have_fault_) return;
  if (!side_queue_) side_queue_ = device_.driver().create_queue();
  FaultRecord record;
  side_queue_->download(&record, fault_record(), sizeof record);
  side_queue_->finish();
  if (record.site != 0) check_fault();  // read again in order: the kernel may still be writing it
}

void Stream::check_fault() {
  FaultRecord record;
  queue_->download(&record, fault_record(), sizeof record);
  queue_->finish();
  if (record.site == 0) return;
  queue_->upload(fault_record(), &no_fault, sizeof no_fault);
  queue_->finish();
  raise_fault(record);
}

}  // namespace rekindle
