#include "runtime/device.h"

#include <iostream>

#include "base/os.h"
#include "base/settings.h"
#include "driver/discovery.h"
#include "runtime/backlog.h"
#include "runtime/kernel_cache.h"
#include "runtime/ledger.h"
#include "runtime/rehearsal.h"
#include "runtime/tuner.h"

namespace rekindle {
namespace {

driver::DeviceInfo profiled(driver::DeviceInfo info) {
  info.capabilities = driver::apply_profile(info.capabilities, settings().profile);
  if (!settings().profile.empty())
    info.datasheet.compute_capability = settings().profile == "kepler" ? 35 : 0;
  return info;
}

// A display needs room for new windows, and every driver needs some for kernels.
MemoryBudget budget_of(const driver::DeviceInfo& info) {
  const int64_t total = info.total_memory, largest = info.capabilities.max_buffer_bytes;
  if (const int64_t chosen = settings().memory_limit; chosen > 0) return {std::min(chosen, total), largest};
  const int64_t spare =
      info.capabilities.watchdog ? std::clamp<int64_t>(total / 16, 128 << 20, 512 << 20) : 32 << 20;
  return {total - spare, largest, spare};
}

std::atomic<bool> opened{false}, forked{false};

struct Machine {
  std::vector<std::unique_ptr<Device>> devices;
  std::string why_empty;

  Machine() {
    driver::Selection selection = driver::select_devices();
    why_empty = selection.why_empty;
    for (auto& found : selection.devices) devices.push_back(std::make_unique<Device>(found, devices.size()));
    if (!devices.empty()) os::call_in_child_after_fork([] { forked = true; });
    opened = true;
  }
};

const Machine& machine() {
  static const Machine& only = *new Machine;  // tensors may be freed after static destructors have run
  return only;
}

}  // namespace

Device::Device(std::shared_ptr<driver::Device> driver, int index)
    : driver_(std::move(driver)),
      index_(index),
      info_(profiled(driver_->info())),
      allocator_(*driver_, index, budget_of(info_)),
      kernels_(std::make_unique<KernelCache>(*driver_, info_)),
      tuner_(std::make_unique<Tuner>(info_)) {}

Device::~Device() = default;

Stream& Device::stream(int number) {
  require(number >= 0 && number < stream_count, "gpu:", index_, " has no stream ", number);
  if (Stream* made = streams_[number].load(std::memory_order_acquire)) return *made;
  const std::lock_guard lock(streams_mutex_);
  if (streams_[number] == nullptr) streams_[number] = new Stream(*this, number);
  return *streams_[number];
}

void Device::drain() {
  for (Stream* made : streams_) {
    if (made != nullptr) made->finish();
  }
}

void Device::synchronize() {
  for (Stream* made : streams_) {
    if (made != nullptr) wait_for_backlog(*made);
  }
  drain();  // all streams finish even if the first has a fault to raise
  for (Stream* made : streams_) {
    if (made != nullptr) made->synchronize();
  }
}

void Device::report_failure(const std::string& message) {
  const std::lock_guard lock(failure_mutex_);
  failure_ = message;
  has_failure_ = true;
}

void Device::raise_failure() {
  if (!has_failure_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(failure_mutex_);
  if (has_failure_.exchange(false)) fail(ErrorKind::lost, failure_);
}

int device_count() { return static_cast<int>(machine().devices.size()); }

Device& device_at(int index) {
  require(!forked, "The GPU cannot be used in a process that was forked after its parent had opened it. ",
          "Start the process with the 'spawn' method, or keep its tensors on the CPU.");
  const Machine& found = machine();
  require(!found.devices.empty(), "Rekindle found no GPU:", found.why_empty,
          "\nRun `rekindle doctor` for details.");
  require(index >= 0 && index < device_count(), "there is no device gpu:", index, "; this machine has ",
          found.devices.size());
  return *found.devices[index];
}

bool drivers_are_open() { return opened; }

bool in_bad_fork() { return forked; }

void drain_devices() noexcept {
  if (!opened || forked) return;
  std::string errors;
  const auto collect = [&](const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      errors += concat("Rekindle: ", message_of(error), "\n");
    }
  };
  for (const auto& device : machine().devices) {
    collect([&] {
      device->drain();
      device->raise_failure();
    });
  }
  Rehearsal::stop();  // not sooner: held launches need its compiles
  for (const auto& device : machine().devices) device->kernels().drain();
  collect(Ledger::raise_any_error);
  if (errors.empty()) return;
  std::cerr << errors;
  os::fail_at_exit();
}

}  // namespace rekindle
