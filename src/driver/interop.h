// What a device shares with code that was written for its API: memory, the order of queues, and the compiler.
#pragma once

#include "driver/driver.h"

namespace rekindle::driver {

// A kernel in the API's own language.
class NativeKernel {
 public:
  struct Source {
    std::string text, name;
    std::vector<std::string> options;
  };
  struct Parameter {
    int bytes;
    bool is_floating;
  };
  struct Call {
    std::array<unsigned, 3> grid, group;
    unsigned local_bytes;
    std::vector<uint64_t> arguments;  // each in the low bytes of a word
  };

  virtual ~NativeKernel() = default;
  virtual const std::vector<Parameter>& parameters() const = 0;
  virtual void allow_local_memory(int bytes) = 0;
  virtual void launch(Queue& queue, Call call) = 0;
};

// Queues are named by the API's handles here, as Queue::native gives them.
class Interop {
 public:
  virtual ~Interop() = default;
  // The device's number in the API.
  virtual int ordinal() const = 0;
  // Whether memory that another library allocated is on this device.
  virtual bool holds(void* native) = 0;
  // The buffer does not own it.
  virtual std::unique_ptr<Buffer> borrow(void* native) = 0;
  // Makes one queue wait for the work that the other has now.
  virtual void order(void* later, void* earlier) = 0;
  virtual std::unique_ptr<NativeKernel> build(const NativeKernel::Source& source) = 0;
};

}  // namespace rekindle::driver
