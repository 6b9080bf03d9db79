#pragma once

#include "base/error.h"
#include "driver/cuda/api.h"
#include "driver/cuda/compiler.h"

namespace rekindle::driver::cuda {

inline void check(const Api& api, Status status, const char* call) {
  if (status == 0) return;
  constexpr Status invalid_ptx = 218;
  const ErrorKind kind = is_fatal(status)          ? ErrorKind::lost
                         : status == out_of_memory ? ErrorKind::out_of_memory
                         : status == invalid_ptx   ? ErrorKind::compile
                                                   : ErrorKind::refused;
  fail(kind, "CUDA: ", call, " failed: ", api.describe(status), is_fatal(status) ? lost_device_advice : "");
}

#define REKINDLE_CUDA_CALL(api, function, ...) check(api, (api).function(__VA_ARGS__), #function)

std::shared_ptr<Device> make_device(const Api& api, int card, DeviceInfo info, Compiler compiler,
                                    Target target);

}  // namespace rekindle::driver::cuda
