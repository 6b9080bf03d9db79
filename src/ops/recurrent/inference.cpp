#include "ops/recurrent/inference.h"

#include "ops/copy/copy.h"
#include "runtime/scratch.h"

namespace rekindle::ops {

Dims RecurrentInference::output_shape() const {
  require(
      input.rank() == 3 && is_floating(input.dtype) && first_hidden.rank() == 2 && input_weight.rank() == 2,
      "a recurrent layer cannot take ", input.dtype, " of shape ", input.sizes, " with the state ",
      first_hidden.sizes, " and the weight ", input_weight.sizes);
  require(first_cell.has_value() == (cell == RecurrentCell::lstm) && (first_cell || !projection),
          "an LSTM needs a cell state, and no other layer has one or a projection");
  const int64_t batch = input.sizes[1], width = input_weight.sizes[0] / gates_of(cell),
                rows = width * gates_of(cell), shown = projection ? first_hidden.sizes[1] : width;
  const auto expect = [&](const char* name, const std::optional<View>& view, const Dims& shape) {
    if (!view) return;
    require(view->sizes == shape && view->dtype == input.dtype, "the ", name, " must be ", input.dtype,
            " of shape ", shape, ", but is ", view->dtype, " of shape ", view->sizes);
  };
  expect("input's weight", input_weight, {rows, input.sizes[2]});
  expect("hidden state's weight", hidden_weight, {rows, shown});
  expect("input's bias", input_bias, {rows});
  expect("hidden state's bias", hidden_bias, {rows});
  expect("hidden state", first_hidden, {batch, shown});
  expect("cell state", first_cell, {batch, width});
  expect("projection", projection, {shown, width});
  return {input.sizes[0], batch, shown};
}

void RecurrentInference::forward(Stream& stream, const View& output,
                                 const std::optional<View>& last_cell) const {
  const int64_t steps = input.sizes[0], batch = input.sizes[1];
  const Scratch hidden(stream, input.dtype, first_hidden.sizes);
  copy(stream, hidden, first_hidden);
  if (last_cell) copy(stream, *last_cell, *first_cell);
  if (output.count() == 0) return;
  const RecurrentLayer layer{
      cell,
      std::vector<int64_t>(steps, batch),
      reverse,
      View::contiguous(input.address, input.dtype, {steps * batch, input.sizes[2]}),
      input_weight,
      hidden_weight.unsqueezed(0),
      input_bias,
      hidden_bias ? std::optional(hidden_bias->unsqueezed(0).unsqueezed(0)) : std::nullopt,
      projection ? std::optional(projection->unsqueezed(0)) : std::nullopt};
  layer.forward(stream, output, {hidden.unsqueezed(0), last_cell}, std::nullopt);
}

}  // namespace rekindle::ops
