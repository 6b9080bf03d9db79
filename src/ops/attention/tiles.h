// The host's side of products.kernel: how a pass of attention is divided among work groups and threads.
#pragma once

#include <functional>

#include "ops/attention/attention.h"

namespace rekindle::ops {

enum class AttentionPass { forward, keys, queries };

// Slopes are stored in square blocks of this size. The blocks of queries of the backward passes divide it.
constexpr int slope_block = 64;

struct AttentionTile {
  int row_threads, column_threads;
  int thread_rows, thread_columns, thread_width;
  int depth;
  int resident_groups;
  bool sums_apart = false;  // the keys' and the values' gradients take a launch each, to save registers
  bool on_matrix_units = false;

  int rows() const { return row_threads * thread_rows; }
  int columns() const { return column_threads * thread_columns; }
  int width() const { return column_threads * thread_width; }
  int group_size() const { return row_threads * column_threads; }
};

class AttentionDivision {
 public:
  // `queries` is the most that one launch takes.
  AttentionDivision(Stream& stream, const Attention& job, AttentionPass pass, int64_t queries,
                    const AttentionTile& tile);

  // Into how many parts the columns are split, so that a few rows still fill the device.
  int64_t splits() const { return splits_; }
  bool sums_apart() const { return tile_.sums_apart; }
  Launch launch() const;
  // Over so many of each head's rows: its keys in the pass of the keys, and else its queries.
  void run(Launch& launch, int64_t rows) const;

 private:
  Stream& stream_;
  const Attention& job_;
  AttentionPass pass_;
  AttentionTile tile_;
  int64_t heads_, room_, splits_;
  int64_t slices_;  // of the sums' width, if the tile is narrower. Each computes the scores again.
};

// Whether the pass runs the kernels of matrix_units/. Both backward passes give the same answer.
bool suits_matrix_units(const Device& device, const Attention& job, AttentionPass pass);

// The best division of a pass. The tuner may call `trial` many times, so it may only overwrite its results.
AttentionDivision divide_attention(Stream& stream, const Attention& job, AttentionPass pass, int64_t queries,
                                   const std::function<void(const AttentionDivision&)>& trial);

}  // namespace rekindle::ops
