// Choosing between our own kernel and a vendor library's algorithms, for products and convolutions alike.
#pragma once

#include "base/recovery.h"
#include "base/settings.h"
#include "runtime/rehearsal.h"
#include "runtime/scratch.h"
#include "runtime/tuner.h"
#include "vendor/flags.h"
#include "vendor/report.h"

namespace rekindle::ops {

constexpr int own_kernel = 0;

// Loads nothing. A job of few multiply-adds takes less time than a library's call, and a library cannot
// split a long one. A recording holds only our own launches.
inline bool may_use_library(const Stream& stream, double multiply_adds) {
  if (stream.device().info().architecture == 0 || !settings().vendor || multiply_adds == 0) return false;
  if (stream.recording() != nullptr || is_too_long(stream.device().capabilities(), multiply_adds / 8))
    return false;
  return vendor::forced >= 0 ? vendor::forced != own_kernel
                             : Tuner::forced < 0 && multiply_adds >= Tuner::least_work;
}

// Whether the library would use matrix units, which our kernels cannot match unless memory is the limit.
inline bool uses_matrix_units(const Device& device, Dtype dtype, bool tf32) {
  return device.capabilities().matrix_units && (tf32 || size_of(dtype) == 2);
}

inline bool has_tf32(const Device& device, Dtype dtype) {
  return real_part_of(dtype) == Dtype::f32 && device.info().architecture >= 80;
}

// `run(candidate, address)` does the job with its result at that address, and raises if the candidate fails.
// `rank()` gives the Candidates, and `standard` is the one to use where nothing may be timed.
template <class Rank, class Run>
void run_best(Stream& stream, const vendor::Report& library, ShapeClass shape_class, const View& result,
              int standard, const Rank& rank, const Run& run) {
  int candidate = vendor::forced;
  Tuner& tuner = stream.device().tuner();
  if (candidate < 0 && tuner.enabled()) {
    for (const std::string* text : {&library.name, &library.version}) {
      for (const char letter : *text) shape_class.kind.add(letter);
    }
    candidate = tuner.choose(stream, "ops/matmul/contraction.kernel", shape_class, rank, [&] {
      const auto scratch = std::make_shared<Scratch>(stream, result.dtype, Dims{result.span()});
      return [&run, scratch](int each) {
        if (each == own_kernel || !Rehearsal::is_on()) run(each, scratch->address);
      };
    });
  }
  if (candidate < 0) candidate = standard;
  if (candidate != own_kernel) {
    if (Rehearsal::is_on()) return;  // a library has nothing to compile, and its call would really run
    LaunchList::refuse_preparation();
    if (attempt({ErrorKind::library, ErrorKind::out_of_memory}, [&] { run(candidate, result.address); }))
      return;
  }
  run(own_kernel, result.address);
}

}  // namespace rekindle::ops
