// One direction of one layer of any recurrent network, keeping nothing for a backward pass.
#pragma once

#include "ops/recurrent/layer.h"

namespace rekindle::ops {

// Sequences are [step, batch, width]. They, the states and the biases are contiguous.
struct RecurrentInference {
  RecurrentCell cell;
  bool reverse;
  View input, first_hidden, input_weight, hidden_weight;
  std::optional<View> input_bias, hidden_bias;
  std::optional<View> first_cell, projection;  // only for an LSTM

  // Checks the arguments.
  Dims output_shape() const;
  void forward(Stream& stream, const View& output, const std::optional<View>& last_cell) const;
};

}  // namespace rekindle::ops
