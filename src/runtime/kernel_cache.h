#pragma once

#include <future>

#include "driver/driver.h"
#include "runtime/key.h"

namespace rekindle {

// The compiled kernels of one device, in memory and on disk.
class KernelCache {
 public:
  KernelCache(driver::Device& device, const driver::DeviceInfo& info) : device_(device), info_(info) {}
  ~KernelCache() { drain(); }

  // On a miss, `describe` gives the kernel in the dialect, without a prelude.
  template <class Describe>
  driver::Kernel& get(const Key& key, const Describe& describe) {
    driver::Kernel* kernel = find(key);
    return kernel != nullptr ? *kernel : wait_for(slot_for(key), describe());
  }
  // Null if nothing has waited for it yet.
  driver::Kernel* find(const Key& key) { return slot_for(key).kernel.load(std::memory_order_acquire); }

  // Waits for the compiles that interrupts left running. A compiler may crash if the process exits under it.
  void drain();

 private:
  // A thread of its own makes each kernel, so that the user can interrupt the wait.
  struct Slot {
    std::atomic<driver::Kernel*> kernel{nullptr};
    std::atomic<bool> is_compiled{false};  // rather than loaded
    std::shared_future<std::unique_ptr<driver::Kernel>> making;
    int failures = 0;
  };

  Slot& slot_for(const Key& key) {
    return *slots_.get(key, [] { return std::make_unique<Slot>(); });
  }
  driver::Kernel& wait_for(Slot& slot, driver::KernelSource source);
  std::unique_ptr<driver::Kernel> load_or_build(Slot& slot, driver::KernelSource source);

  driver::Device& device_;
  const driver::DeviceInfo& info_;
  OnceMap<std::unique_ptr<Slot>> slots_;
  std::mutex making_mutex_;  // for the list, and each slot's plain members
  std::vector<Slot*> started_;
};

// An embedded kernel file, with the files that it includes in place. Each is included as often as it is
// named.
std::string expanded_file(std::string_view path);

}  // namespace rekindle
