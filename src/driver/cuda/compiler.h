#pragma once

#include <optional>

#include "base/os.h"
#include "driver/interop.h"

namespace rekindle::driver::cuda {

struct Target {
  int architecture = 0;  // 35 for compute capability 3.5
  bool cubin = false;    // machine code, where PTX would be finished by the driver
};

// One NVRTC library.
class Compiler {
 public:
  explicit Compiler(os::Library library);

  const std::string& path() const { return library_.path(); }
  int oldest_architecture() const { return architectures_.front(); }
  int version() const { return version_; }  // 10010 for 10.1, as the driver counts

  // What to emit for a card under a driver, or nothing if this NVRTC cannot serve the pair.
  // A nonzero `forced` asks for PTX of that architecture.
  std::optional<Target> target_for(int card, int driver_version, int forced) const;

  std::string compile(const KernelSource& source, Target target) const;
  // For a user's CUDA C, whose kernel may be a template's instance, or have a mangled name.
  struct Output {
    std::string image, ptx, symbol;
  };
  Output compile(const NativeKernel::Source& source, Target target) const;

 private:
  void start(Target target) const;
  Output run(const NativeKernel::Source& source, Target target, bool is_users) const;

  os::Library library_;
  int version_ = 0;
  std::vector<int> architectures_;  // ascending
};

// Where an NVRTC may be, in the order to try.
std::vector<std::string> compiler_paths(const std::vector<std::string>& package_folders);

}  // namespace rekindle::driver::cuda
