#include "ops/recurrent/layer.h"

#include <numeric>

#include "ops/matmul/matmul.h"
#include "ops/reduce/reduce.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

// The steps of a pass, and the memory that each of them uses again.
class Steps {
 public:
  Steps(Stream& stream, const RecurrentLayer& layer, const RecurrentLayer::States& states, bool backward)
      : from_hidden(stream, layer.input.dtype,
                    {layer.directions(), layer.batch_sizes[0], layer.hidden_weight.sizes[1]}),
        unprojected(stream, layer.input.dtype,
                    {layer.directions(), layer.projection ? layer.batch_sizes[0] : 0, layer.width()}),
        projected(stream, layer.input.dtype, {layer.directions(), unprojected.sizes[1], layer.shown()}),
        stream_(stream),
        layer_(layer),
        states_(states),
        backward_(backward),
        starts_(layer.batch_sizes.size() + 1) {
    std::partial_sum(layer.batch_sizes.begin(), layer.batch_sizes.end(), starts_.begin() + 1);
  }

  bool advance() {
    const auto steps = static_cast<int64_t>(layer_.batch_sizes.size());
    if (++done_ == steps) return false;
    for (int d = 0; d < layer_.directions(); ++d) {
      const bool from_the_end = (layer_.reverse != (d == 1)) != backward_;
      const int64_t time = from_the_end ? steps - 1 - done_ : done_;
      first_rows_[d] = starts_[time];
      counts_[d] = layer_.batch_sizes[time];
    }
    return true;
  }

  // Over the rows that either direction has at this step.
  void multiply(const View& out, const View& rows, const View& weight,
                const std::optional<View>& addend = {}) const {
    const auto active = [&](View view) {
      view.sizes[1] = std::min(view.sizes[1], most_rows());
      return view;
    };
    matmul(stream_, active(out), active(rows), weight,
           addend ? std::optional(active(*addend)) : std::nullopt);
  }

  // `declare` adds the tensors of the whole sequence.
  template <class Declare>
  void run(bool gates, bool shows, const Declare& declare) const {
    const int64_t width = gates ? layer_.width() : layer_.shown();
    Launch launch(stream_, "ops/recurrent/step.kernel",
                  backward_ ? "recurrent_step_backward" : "recurrent_step");
    launch.type("T", layer_.input.dtype).type("Real", layer_.input.dtype).define("BACKWARD", backward_);
    launch.define("GATES", gates ? gates_of(layer_.cell) : 0).define("SHOWS", shows);
    launch.output("hidden", states_.hidden).output("cell", states_.cell.value_or(states_.hidden));
    launch.output("from_hidden", from_hidden).output("passed", gates ? unprojected : projected);
    declare(launch);
    launch.indices("first_rows", first_rows_).indices("counts", counts_).index("width", width);
    launch.index("directions", layer_.directions()).index("batch", layer_.batch_sizes[0]);
    launch.flag("is_relu", layer_.cell == RecurrentCell::relu);
    launch.run({ceil_div(most_rows() * width, default_group_size), layer_.directions()});
  }

  const Scratch from_hidden, unprojected, projected;

 private:
  int64_t most_rows() const { return std::max(counts_[0], counts_[1]); }

  Stream& stream_;
  const RecurrentLayer& layer_;
  const RecurrentLayer::States& states_;
  const bool backward_;
  std::vector<int64_t> starts_;
  int64_t done_ = -1;
  Dims first_rows_{0, 0}, counts_{0, 0};
};

View as_rows(const View& sequence) {
  return View::contiguous(sequence.address, sequence.dtype,
                          {sequence.sizes[0], sequence.sizes[1] * sequence.sizes[2]});
}

}  // namespace

void RecurrentLayer::forward(Stream& stream, const View& output, const States& states,
                             const std::optional<Record>& record) const {
  const Scratch unrecorded(stream, input.dtype,
                           {record ? 0 : input.sizes[0], directions(), hidden_weight.sizes[1]});
  const Record kept = record.value_or(Record{unrecorded, unrecorded, unrecorded, unrecorded});
  matmul(stream, as_rows(kept.gates), input, input_weight.transposed(0, 1), input_bias);
  const auto declare = [&](Launch& launch) {
    launch.output("output", output).output("gates", kept.gates).output("hiddens", kept.hiddens);
    launch.output("extras", kept.extras)
        .output("unprojected", kept.unprojected)
        .flag("records", record.has_value());
  };
  for (Steps steps(stream, *this, states, false); steps.advance();) {
    steps.multiply(steps.from_hidden, states.hidden, hidden_weight.transposed(1, 2), hidden_bias);
    steps.run(true, !projection, declare);
    if (!projection) continue;
    steps.multiply(steps.projected, steps.unprojected, projection->transposed(1, 2));
    steps.run(false, true, declare);
  }
}

void RecurrentLayer::backward(Stream& stream, const Gradients& gradients, const View& output_gradient,
                              const Record& record) const {
  const int64_t rows = input.sizes[0];
  const bool differ = cell == RecurrentCell::gru;
  const Scratch input_slopes(stream, input.dtype, record.gates.sizes),
      own_slopes(stream, input.dtype, differ ? record.gates.sizes : Dims{0}),
      shown_slopes(stream, input.dtype, {projection ? rows : 0, directions(), shown()});
  const View& hidden_slopes = differ ? own_slopes : input_slopes;
  const auto declare = [&](Launch& launch) {
    launch.input("output", output_gradient).input("gates", record.gates).input("hiddens", record.hiddens);
    launch.input("extras", record.extras).output("input_slopes", input_slopes);
    launch.output("hidden_slopes", hidden_slopes).output("shown_slopes", shown_slopes);
  };
  const View& hidden = gradients.states.hidden;
  for (Steps steps(stream, *this, gradients.states, true); steps.advance();) {
    if (projection) {
      steps.run(false, true, declare);
      steps.multiply(steps.unprojected, steps.projected, *projection);
    }
    steps.run(true, !projection, declare);
    steps.multiply(hidden, steps.from_hidden, hidden_weight, hidden);
  }

  const auto sum_products = [&](const std::optional<View>& out, const View& slopes, const View& factors) {
    if (out) matmul(stream, *out, slopes.transposed(0, 1).transposed(1, 2), factors.transposed(0, 1));
  };
  const auto sum_rows = [&](const std::optional<View>& out, const View& slopes) {
    static const Reduction& sum = reduction("sum");
    if (out)
      reduce(stream, sum, as_rows(slopes), 1, {View::contiguous(out->address, out->dtype, {out->count()})},
             input.dtype);
  };
  if (gradients.input) matmul(stream, *gradients.input, as_rows(input_slopes), input_weight);
  if (gradients.input_weight)
    matmul(stream, *gradients.input_weight, as_rows(input_slopes).transposed(0, 1), input);
  sum_products(gradients.hidden_weight, hidden_slopes, record.hiddens);
  sum_products(gradients.projection, shown_slopes, record.unprojected);
  sum_rows(gradients.input_bias, input_slopes);
  sum_rows(gradients.hidden_bias, hidden_slopes);
}

}  // namespace rekindle::ops
