#pragma once

#include <string>

#include "base/error.h"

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

}  // namespace rekindle
