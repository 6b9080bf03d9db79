#include "ops/recurrent/filter.h"

#include "ops/copy/copy.h"
#include "runtime/launch.h"

namespace rekindle::ops {

void filter_with_feedback(Stream& stream, const View& output, const View& input, const View& feedback) {
  require(input.rank() == 3 && feedback.rank() == 2 && feedback.sizes[0] == input.sizes[1] &&
              output.sizes == Dims{input.sizes[0], input.sizes[1], input.sizes[2] + feedback.sizes[1]},
          "lfilter: signals of shape ", input.sizes, " do not suit the coefficients ", feedback.sizes,
          " and the output ", output.sizes);
  require(is_floating(input.dtype) && output.dtype == input.dtype && feedback.dtype == input.dtype,
          "lfilter: the signals and the coefficients must have one floating dtype");
  const int64_t order = feedback.sizes[1], signals = input.sizes[0] * input.sizes[1];
  if (order == 0) return copy(stream, output, input);
  // A thread's steps follow each other, so only short pieces of time keep a launch within a watchdog's limit.
  constexpr int64_t most_held = 8, most_steps = 1 << 20;
  const int64_t piece = std::max<int64_t>(most_steps / order, 1);
  const View weights = feedback.unsqueezed(0).expanded({input.sizes[0], input.sizes[1], order});
  for (int64_t first = 0; first < input.sizes[2]; first += piece) {
    const int64_t length = std::min(piece, input.sizes[2] - first);
    View from = input.shifted(first * input.strides[2]), to = output.shifted(first * output.strides[2]);
    from.sizes[2] = length;
    to.sizes[2] = length + order;
    Launch launch(stream, "ops/recurrent/filter.kernel", "lfilter");
    launch.group_size(64).type("T", input.dtype).define("HELD", std::min(order, most_held));
    launch.read_only("input", from).indices("input_strides", from.strides);
    launch.read_only("feedback", weights).indices("feedback_strides", weights.strides);
    launch.output("output", to).indices("output_strides", to.strides);
    launch.index("signals", signals)
        .index("channels", input.sizes[1])
        .index("order", order)
        .index("length", length);
    launch.work(static_cast<double>(from.count() * order)).run_threads(signals);
  }
}

}  // namespace rekindle::ops
