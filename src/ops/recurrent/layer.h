// One layer of an RNN, a GRU or an LSTM over whole sequences. Only the hidden state's product is made step by
// step, for both directions at once. The others take one GEMM each.
#pragma once

#include <vector>

#include "ops/recurrent/cells.h"

namespace rekindle::ops {

enum class RecurrentCell { lstm, gru, tanh, relu };

constexpr int gates_of(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? lstm_gates : cell == RecurrentCell::gru ? gru_gates : 1;
}

// The rows of a sequence are packed as PyTorch does it: step by step, with the longest sequences first.
// All but the input, the weights and the biases is contiguous.
struct RecurrentLayer {
  RecurrentCell cell;
  std::vector<int64_t> batch_sizes;  // of each step
  bool reverse;                      // of the first direction; a second one runs the other way
  View input;                        // [row, feature]
  View input_weight;                 // [direction and gate, feature]
  View hidden_weight;                // [direction, gate, shown]
  std::optional<View> input_bias;    // [direction and gate]
  std::optional<View> hidden_bias;   // [direction, 1, gate]
  std::optional<View> projection;    // [direction, shown, width]

  // [direction, batch, ...]. A pass changes them in place.
  struct States {
    View hidden;
    std::optional<View> cell;
  };
  // For the backward pass, as [row, direction, ...].
  struct Record {
    View gates, hiddens;
    View extras;  // an LSTM's cell states, or what a GRU recalled
    View unprojected;
  };
  void forward(Stream& stream, const View& output, const States& states,
               const std::optional<Record>& record) const;

  struct Gradients {
    States states;  // come as those of the last states, and end as those of the first
    std::optional<View> input, input_weight, hidden_weight, input_bias, hidden_bias, projection;
  };
  void backward(Stream& stream, const Gradients& gradients, const View& output_gradient,
                const Record& record) const;

  int64_t directions() const { return hidden_weight.sizes[0]; }
  int64_t width() const { return hidden_weight.sizes[1] / gates_of(cell); }
  int64_t shown() const { return hidden_weight.sizes[2]; }
};

}  // namespace rekindle::ops
