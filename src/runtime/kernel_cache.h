#pragma once

#include "driver/driver.h"
#include "runtime/key.h"

namespace rekindle {

// The compiled kernels of one device, in memory and on disk.
class KernelCache {
 public:
  KernelCache(driver::Device& device, const driver::DeviceInfo& info) : device_(device), info_(info) {}

  // On a miss, `describe` gives the kernel in the dialect, without a prelude.
  template <class Describe>
  driver::Kernel& get(const Key& key, const Describe& describe) {
    return *kernels_.get(key, [&] { return load_or_build(describe()); });
  }

 private:
  std::unique_ptr<driver::Kernel> load_or_build(driver::KernelSource source);

  driver::Device& device_;
  const driver::DeviceInfo& info_;
  OnceMap<std::unique_ptr<driver::Kernel>> kernels_;
};

// An embedded kernel file, with the files that it includes in place. Each is included as often as it is
// named.
std::string expanded_file(std::string_view path);

}  // namespace rekindle
