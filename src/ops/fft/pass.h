#pragma once

#include <optional>

#include "ops/fft/fft.h"

namespace rekindle::ops {

inline Dtype complex_for(Dtype dtype) { return needs_fp64(dtype) ? Dtype::c128 : Dtype::c64; }

// One launch of a Stockham transform. The passes before it have made transforms of length `done`.
struct FourierPass {
  Dims stages;
  int64_t done = 1;

  // The most elements of one work group.
  static int64_t capacity_in_local_memory(Dtype compute) { return (16 << 10) / size_of(compute); }
  static int64_t capacity_in_registers(Dtype compute) { return (32 << 10) / size_of(compute); }
  static constexpr int64_t least_in_registers = 64;

  // For stages of up to 7. `roots` has those of the whole length.
  void run_in_local_memory(Stream& stream, const Fourier& whole, const View& out, const View& in,
                           const View& roots) const;
  // For a power of two, as one stage.
  void run_in_registers(Stream& stream, const Fourier& whole, const View& out, const View& in) const;
};

// Transforms of many short lines in one launch, with a kernel for each size.
class WholeLines {
 public:
  // Empty if the job is too small to be worth a compile, or its lines are too long.
  static std::optional<WholeLines> plan(const Fourier& whole, const View& out, const View& in);

  // Bluestein's tables, where the length has a large prime. The response has `size` elements.
  struct Chirps {
    View chirp, response;
  };
  void run(Stream& stream, const Fourier& whole, const View& out, const View& in,
           const std::optional<Chirps>& chirps) const;

  int64_t size;
  bool is_paired, convolves;
};

}  // namespace rekindle::ops
