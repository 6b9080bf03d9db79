#pragma once

#include "runtime/device.h"
#include "runtime/tuner.h"

namespace rekindle::ops {

// The block of the output that a work group computes, and each thread's part of it.
struct Tile {
  int rows, columns, depth;
  int thread_rows, thread_columns;
  int resident_groups;
  int registers;      // about what the old cards' compilers need for float32, without a spill in the loop
  double efficiency;  // its rough share of the device's peak on a large problem; it only ranks candidates
  bool on_matrix_units = false;

  int group_size() const { return rows / thread_rows * (columns / thread_columns); }
};

struct ProblemSize {
  int64_t batch, rows, columns, depth;

  double work() const { return static_cast<double>(batch * rows * columns) * static_cast<double>(depth); }
};

// A large tile leaves a compute unit too few threads to hide an epilogue's waits for memory. The work then
// takes several times as long as it would in a kernel of its own.
inline bool suits_an_epilogue(const Tile& tile) {
  return tile.thread_rows * tile.thread_columns <= 16 || tile.group_size() == 1;
}

// Below, `factors` is the dtype that the tiles hold. Halves are for matrix units, and are summed in float32.

int tile_count();
const Tile& tile_at(int index);

// The tile with the fewest threads and registers that suits the device.
int small_tile(const Device& device, Dtype factors);
// All that are worth timing on this device for some size.
Candidates fitting_tiles(const Device& device, Dtype factors);
// The tiles worth timing, of which the first stays in the device's registers. `compiled` has a bit for each
// tile that costs no compile.
Candidates promising_tiles(const Device& device, Dtype factors, const ProblemSize& size,
                           uint32_t compiled = 0);

// Blocks that would leave a part of the device idle are split along the depth, and merged afterwards.
struct Schedule {
  int64_t row_blocks, column_blocks;
  int64_t whole_blocks, split_blocks = 0, splits = 0;
  int64_t share = 0;  // of the depth, in each split
  double cost = 0;    // in multiply-adds on the busiest compute unit
};

Schedule schedule_for(const Device& device, const Tile& tile, Dtype factors, const ProblemSize& size);

}  // namespace rekindle::ops
