#pragma once

#include "base/integers.h"
#include "runtime/device.h"
#include "runtime/fault.h"
#include "runtime/key.h"
#include "runtime/random_state.h"
#include "runtime/walk.h"

namespace rekindle {

using driver::Grid;

constexpr int default_group_size = 256;

// One launch of a kernel file. Each call declares something that the kernel can use under the given name,
// so the host and the kernel cannot disagree about a signature. docs/kernels.md describes the dialect.
//
// Names and texts must live as long as the process: their addresses are the key of the compiled kernel.
class Launch {
 public:
  // `file` is a path under src/, and `name` is what profilers show.
  Launch(Stream& stream, const char* file, const char* name);

  // Compile-time: each new value is a new kernel.
  Launch& define(const char* name, int64_t value) { return add({name, Kind::number, {}, value}); }
  Launch& define_text(const char* name, const char* text);
  // Another kernel file, which the kernel gets where it writes `#include LIBRARY`. May be null.
  Launch& library(const char* file) { return file != nullptr ? add({file, Kind::library, {}, 0}) : *this; }
  // The same for generated text.
  Launch& library_text(const char* text) { return add({text, Kind::library_text, {}, 0}); }
  // `name` becomes the type that the dtype is computed in.
  Launch& type(const char* name, Dtype dtype);
  Launch& group_size(int threads, int resident_groups = 1);

  // Tensors, as pointers to their first elements.
  Launch& input(const char* name, const View& view) { return tensor(name, Kind::input, view); }
  // An input of which the launch writes no element, under any name. Older cards cache only such loads.
  Launch& read_only(const char* name, const View& view) { return tensor(name, Kind::read_only, view); }
  Launch& output(const char* name, const View& view) { return tensor(name, Kind::output, view); }
  // Lets the kernel call REPORT_FAULT.
  Launch& may_fault(const FaultSite& site);

  // Run-time values, as members of `p`.
  Launch& index(const char* name, int64_t value) { return indices(name, &value, 1, false); }
  Launch& indices(const char* name, const Dims& values) {
    return indices(name, values.begin(), values.size());
  }
  Launch& indices(const char* name, const int64_t* values, int count, bool is_array = true);
  Launch& flag(const char* name, bool value) { return scalar(name, Dtype::i32, value ? 1 : 0); }
  Launch& scalar(const char* name, Dtype dtype, const Scalar& value) {
    return scalars(name, dtype, &value, 1, false);
  }
  Launch& scalars(const char* name, Dtype dtype, const Scalar* values, int count, bool is_array = true);
  // As `seed` and `offset`.
  Launch& random(const RandomState& state);
  // For WALK. One kernel serves ranks up to 4, unless `fixed_rank` makes the rank a compile-time constant.
  Launch& walk(const char* name, const Walk& walk, int fixed_rank = 0);

  // For a kernel that does far more than pass over its tensors. Where a watchdog might end it, it runs in
  // pieces.
  Launch& work(double multiply_adds) {
    work_ = multiply_adds;
    return *this;
  }

  // For a caller that has an answer if the driver refuses the group's size: `run` then raises that at once.
  Launch& expect_refusal() {
    expects_refusal_ = true;
    return *this;
  }

  // `run` then waits for the compiler, and raises its errors at once.
  Launch& doubt_source() {
    doubts_source_ = true;
    return *this;
  }

  // An empty grid launches nothing.
  void run(Grid grid);
  // Launches at least `count` threads, numbered by GLOBAL_ID.
  void run_threads(int64_t count) { run({ceil_div(count, group_size_)}); }

 private:
  class Compiling;
  enum class Kind : uint8_t {
    number,
    text,
    library,
    library_text,
    type,
    input,
    read_only,
    output,
    indices,
    scalars,
    walk,
    fixed_walk
  };
  struct Entry {
    const char* name;
    Kind kind;
    Dtype dtype;
    int64_t value;  // a number, a text's address, an array's length (0 for no array), or a walk's shape
  };
  static constexpr size_t max_parameter_bytes = driver::max_argument_bytes;
  using ParameterBytes = std::array<unsigned char, max_parameter_bytes + 16>;

  Launch& add(const Entry& entry);
  Launch& tensor(const char* name, Kind kind, const View& view);
  void note_index(int64_t value) { largest_index_ = std::max(largest_index_, std::abs(value)); }
  bool needs_wide_index() const;
  Key kernel_key() const;
  driver::Kernel& kernel() const;
  bool may_be_held() const;
  std::shared_ptr<Compiling> start_compiling() const;
  driver::KernelSource describe() const;
  size_t pack_parameters(unsigned char* bytes, int entry_count) const;

  Stream& stream_;
  const char *file_, *name_;
  int group_size_ = default_group_size, resident_groups_ = 1;
  int fault_buffer_ = -1;
  std::shared_ptr<const RandomState> replayed_state_;
  int entries_to_random_end_ = 0;
  int64_t largest_index_ = 0;
  double work_ = 0;
  bool expects_refusal_ = false, doubts_source_ = false;
  Key key_;
  FixedVector<Entry, 80> entries_;
  FixedVector<driver::Location, driver::max_launch_buffers> buffers_;
  FixedVector<int64_t, max_parameter_bytes / 4>
      words_;  // the run-time values, before the index width is known
};

}  // namespace rekindle
