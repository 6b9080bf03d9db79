// LSTM, GRU and RNN. Sequences are [steps, batch, width] here.
#include "onnx/mapping.h"
#include "onnx/ops/lookups.h"

namespace rekindle::onnx {
namespace {

Tensor sigmoid(const Tensor& x) { return pointwise("sigmoid", {x}); }
Tensor tanh(const Tensor& x) { return pointwise("tanh", {x}); }

// One direction. Its gates are in ONNX's order: input, output, forget and cell; or update, reset and hidden.
class Layer {
 public:
  Layer(const Call& call, int direction)
      : node_(call.node),
        direction_(direction),
        input_weight_(select(call[1], 0, direction)),
        hidden_weight_(select(call[2], 0, direction)),
        width_(call[2].size(2)) {
    const bool batch_first = call->flag("layout");
    const Tensor zeros = full({call[0].size(batch_first ? 0 : 1), width_}, call[0].dtype(), 0);
    const auto state = [&](const Tensor& given) {
      return given ? select(given, batch_first ? 1 : 0, direction) : zeros;
    };
    hidden = state(call[5]);
    if (node_.op == "LSTM") cell = state(call[6]);
    if (call[7]) peepholes_ = select(call[7], 0, direction);
    if (!call[3]) return;
    const Tensor biases = reshape(select(call[3], 0, direction), {2, call[2].size(1)});
    input_bias_ = select(biases, 0, 0);
    hidden_bias_ = select(biases, 0, 1);
  }

  // Gives all hidden states, and leaves the last ones in `hidden` and `cell`.
  Tensor run(const Tensor& x, bool reverse) {
    if (peepholes_ || (node_.op == "GRU" && !node_.flag("linear_before_reset"))) return by_steps(x, reverse);
    const std::vector<std::string> activations = node_.words("activations");
    const bool has_relu = node_.op == "RNN" && !activations.empty() && activations.at(direction_) == "Relu";
    const char* kind = node_.op == "LSTM" ? "lstm" : node_.op == "GRU" ? "gru" : has_relu ? "relu" : "tanh";
    const Tensors results =
        Trace::current().add({"recurrent",
                              {x, hidden, reordered(input_weight_), reordered(hidden_weight_),
                               reordered(input_bias_), reordered(hidden_bias_), cell},
                              {{"cell", kind}, {"reverse", reverse ? 1 : 0}}});
    hidden = select(results[0], 0, reverse ? 0 : -1);
    if (cell) cell = results[1];
    return results[0];
  }

  Tensor run(Tensor x, const Tensor& lengths, bool reverse) {
    const Tensor is_valid = reshape(arange(x.size(0)), {x.size(0), 1, 1}) < unsqueeze(lengths, 1);
    x = where(is_valid, reverse ? reverse_sequences(x, lengths, 0, 1) : x, 0);
    if (cell) x = with_cell_held(x, is_valid);
    const Tensor all = where(is_valid, run(x, false), 0);
    hidden = select(gather(all, 0, reshape(pointwise("maximum", {lengths - 1, 0}), {1, x.size(1), 1})), 0, 0);
    if (cell) cell = where(0 < unsqueeze(lengths, 1), cell, 0);
    return reverse ? reverse_sequences(all, lengths, 0, 1) : all;
  }

  Tensor hidden, cell;

 private:
  Tensor gate(const Tensor& all, int number, int axis = -1) const {
    return all ? slice(all, axis, width_ * number, width_ * (number + 1)) : all;
  }

  // In the registry's order, which is PyTorch's.
  Tensor reordered(const Tensor& all) const {
    if (!all || node_.op == "RNN") return all;
    const Numbers order = node_.op == "LSTM" ? Numbers{0, 2, 3, 1} : Numbers{1, 0, 2};
    const auto gates = static_cast<int>(order.size());
    return reshape(take(split_axis(all, 0, {gates, width_}), 0, Tensor(Dtype::i32, {gates}, order)),
                   all.shape());
  }

  // Past a sequence's end, one more feature shuts the input gate and opens the forget gate, both exactly.
  Tensor with_cell_held(const Tensor& x, const Tensor& is_valid) {
    constexpr double saturating = 3e4;
    const Tensor pulls(Dtype::f32, {4, 1}, {-saturating, 0.0, saturating, 0.0});
    input_weight_ = concatenate({input_weight_, cast(repeat(pulls, 0, width_), x.dtype())}, 1);
    return concatenate({x, cast(pointwise("logical_not", {is_valid}), x.dtype())}, 2);
  }

  void step_lstm(const Tensor& from_input) {
    const Tensor sums = from_input + plus(matmul(hidden, transpose(hidden_weight_)), hidden_bias_);
    const auto peeping = [&](int number) {
      return sigmoid(gate(sums, number) + gate(peepholes_, number) * cell);
    };
    cell = peeping(2) * cell + peeping(0) * tanh(gate(sums, 3));
    hidden = peeping(1) * tanh(cell);
  }

  void step_gru(const Tensor& from_input) {
    const auto sum = [&](int number, const Tensor& state) {
      return gate(from_input, number) +
             plus(matmul(state, transpose(gate(hidden_weight_, number, 0))), gate(hidden_bias_, number));
    };
    const Tensor update = sigmoid(sum(0, hidden)), fresh = tanh(sum(2, sigmoid(sum(1, hidden)) * hidden));
    hidden = (1 - update) * fresh + update * hidden;
  }

  // For the cells that the registry's layer lacks.
  Tensor by_steps(const Tensor& x, bool reverse) {
    const Tensor from_inputs = plus(matmul(x, transpose(input_weight_)), input_bias_);
    const int64_t steps = fixed(x.size(0));
    Tensors all(steps);
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t step = reverse ? steps - 1 - done : done;
      cell ? step_lstm(select(from_inputs, 0, step)) : step_gru(select(from_inputs, 0, step));
      all[step] = hidden;
    }
    return stack(all, 0);
  }

  const Node& node_;
  const int direction_;
  Tensor input_weight_, hidden_weight_, input_bias_, hidden_bias_, peepholes_;
  const Number width_;
};

Results recurrent(const Call& call) {
  const bool batch_first = call->flag("layout");
  const Tensor x = batch_first ? transpose(call[0], 0, 1) : call[0];
  const std::string way = call->word("direction", "forward");
  Tensors sequences, hiddens, cells;
  for (int direction = 0; direction < (way == "bidirectional" ? 2 : 1); ++direction) {
    Layer layer(call, direction);
    const bool reverse = direction == 1 || way == "reverse";
    sequences.push_back(call[4] ? layer.run(x, call[4], reverse) : layer.run(x, reverse));
    hiddens.push_back(layer.hidden);
    if (layer.cell) cells.push_back(layer.cell);
  }
  const int state_axis = batch_first ? 1 : 0;
  const Tensor all = stack(sequences, 1);
  return Tensors{batch_first ? move_axis(all, 2, 0) : all, stack(hiddens, state_axis),
                 cells.empty() ? Tensor() : stack(cells, state_axis)};
}

const char* objection_to_recurrent(const Node& node) {
  if (node.flag("input_forget")) return "coupled gates";
  const std::vector<std::string> given = node.words("activations");
  const size_t per_direction = node.op == "LSTM" ? 3 : node.op == "GRU" ? 2 : 1;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool is_gate = per_direction > 1 && i % per_direction == 0;
    if (given[i] != (is_gate ? "Sigmoid" : "Tanh") && (per_direction > 1 || given[i] != "Relu"))
      return "its activations";
  }
  return nullptr;
}

// The activations that it takes have no parameters.
#define LAYER "activations activation_alpha activation_beta direction hidden_size layout"

const MappingTable layers{
    {"LSTM", LAYER " input_forget", recurrent, objection_to_recurrent},
    {"GRU", LAYER " linear_before_reset", recurrent, objection_to_recurrent},
    {"RNN", LAYER, recurrent, objection_to_recurrent},
};

}  // namespace
}  // namespace rekindle::onnx
