// Products of int8 by int8, four at a time.
#pragma once

#include "ops/matmul/contraction.h"
#include "runtime/launch.h"

namespace rekindle::ops {

// Where both operands run along the depth in whole words, makes those words the job's elements.
inline void join_bytes(const Device& device, Contraction& job) {
  // Without the instruction, a GPU would need four registers for each word.
  if (!device.capabilities().byte_dots && !device.info().is_cpu) return;
  if (job.a.dtype != Dtype::i8 || job.b.dtype != Dtype::i8 || job.sum_dtype() != Dtype::i32 ||
      job.window.rank > 0 || job.rows.size() != 1 || job.columns.size() != 1 || job.depth.size() != 1)
    return;
  Axis &depth = job.depth[0], &rows = job.rows[0], &columns = job.columns[0];
  const std::array counts{&depth.size,  &rows.a,      &columns.b,  &job.batch.a,
                          &job.batch.b, &job.a_start, &job.b_start};
  if (depth.a != 1 || depth.b != 1 || !job.a.is_quad_aligned() || !job.b.is_quad_aligned() ||
      std::any_of(counts.begin(), counts.end(), [](const int64_t* count) { return *count % 4 != 0; }))
    return;
  for (int64_t* count : counts) *count /= 4;
  for (View* view : {&job.a, &job.b}) *view = View::contiguous(view->address, Dtype::i32, {view->span() / 4});
  job.dots_bytes = true;
}

// For multiply_add.kernel.
inline void declare_byte_dots(Launch& launch, const Device& device, const Contraction& job) {
  if (job.dots_bytes) launch.define("DOTS_BYTES", 1).define("HAS_BYTE_DOT", device.capabilities().byte_dots);
}

}  // namespace rekindle::ops
