#include "runtime/fault.h"

#include <mutex>
#include <vector>

namespace rekindle {
namespace {

struct Sites {
  std::mutex mutex;
  std::vector<std::pair<ErrorKind, std::string>> list;
};

Sites& sites() {
  static Sites& all = *new Sites;
  return all;
}

void substitute(std::string& text, const std::string& name, int64_t number) {
  if (const size_t at = text.find(name); at != std::string::npos)
    text.replace(at, name.size(), std::to_string(number));
}

}  // namespace

FaultSite::FaultSite(ErrorKind kind, std::string message) {
  const std::lock_guard lock(sites().mutex);
  sites().list.emplace_back(kind, std::move(message));
  number_ = static_cast<int>(sites().list.size());
}

void raise_fault(const FaultRecord& record) {
  std::unique_lock lock(sites().mutex);
  auto [kind, message] = sites().list.at(record.site - 1);
  lock.unlock();
  substitute(message, "{value}", record.value);
  substitute(message, "{bound}", record.bound);
  fail(kind, message, " (found by an earlier GPU operation, whose result is not valid)");
}

FaultSlot::FaultSlot(driver::Device& device, driver::Queue& queue)
    : queue_(queue),
      record_(device.allocate(sizeof(FaultRecord))),
      copy_(device.allocate_pinned(sizeof(FaultRecord))) {
  if (!record_) fail(ErrorKind::out_of_memory, device.info().name, " has no memory left");
  clear();
}

void FaultSlot::clear() {
  static const FaultRecord none;
  queue_.upload(location(), &none, sizeof none);
  queue_.finish();
  *static_cast<FaultRecord*>(copy_->data()) = none;
}

void FaultSlot::expect() {
  const std::lock_guard lock(mutex_);
  ++expected_;
}

uint64_t FaultSlot::publish() {
  const std::lock_guard lock(mutex_);
  if (published_ != expected_) queue_.download(copy_->data(), location(), sizeof(FaultRecord));
  return published_ = expected_;
}

void FaultSlot::confirm(uint64_t published, std::shared_ptr<driver::Event> arrival) {
  const std::lock_guard lock(mutex_);
  if (published < confirmed_) return;
  confirmed_ = published;
  arrival_ = std::move(arrival);
}

bool FaultSlot::is_open() {
  const std::lock_guard lock(mutex_);
  if (confirmed_ != expected_) return true;
  if (arrival_ && arrival_->done()) arrival_.reset();
  return arrival_ || has_fault();
}

std::optional<FaultRecord> FaultSlot::take() {
  const std::lock_guard lock(mutex_);
  if (!has_fault()) return std::nullopt;
  queue_.finish();  // the copy may be under way
  const FaultRecord found = *static_cast<const FaultRecord*>(copy_->data());
  clear();
  return found;
}

}  // namespace rekindle
