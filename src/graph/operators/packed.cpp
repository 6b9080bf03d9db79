// Operators on packed weights, whose tensors are the last inputs: the data, and then the scales.
#include "ops/packed/packed.h"

#include "graph/call.h"

namespace rekindle::graph {
namespace {

// A routine's operands begin with the matrix's.
class Weights {
 public:
  Weights(Call& call, int first)
      : format_(&ops::packed_format(call.word("format"))),
        rows_(call.integer("rows")),
        columns_(call.integer("columns")),
        group_(call.integer("group")),
        count_(call.input_count() - first) {
    operands.push_back(call.builder.contiguous(call.input(first)));
    for (int place = first + 1; place < call.input_count(); ++place) operands.push_back(call.input(place));
  }

  ops::PackedMatrix in(const Views& views) const {
    return {*format_, rows_, columns_, views[0], {views.data() + 1, views.data() + count_}, group_};
  }
  ops::PackedMatrix declared() const { return in({operands.begin(), operands.end()}); }
  std::optional<View> other(const Views& views, int place) const {
    return optional_at(views, count_ + place);
  }

  Tensors operands;

 private:
  const ops::PackedFormat* format_;
  int64_t rows_, columns_, group_;
  int count_;
};

Tensors packed_linear(Call& call) {
  Weights weights(call, 2);
  const Tensor& input = call.input(0);
  require(input.rank() > 0, "it cannot take a single number");
  Dims shape(input.sizes.begin(), input.sizes.end() - 1);
  const Tensor rows = call.builder.reshaped(input, {product(shape), input.sizes.back()});
  const std::optional<Tensor> bias = call.optional_input(1);
  const bool transposed = call.flag("transposed");
  const Dims sizes = ops::packed_linear_shape(rows, weights.declared(), bias, transposed);
  shape.push_back(sizes[1]);
  const Tensor output = call.output({input.dtype, shape});
  weights.operands.push_back(rows);
  if (bias) weights.operands.push_back(*bias);
  call.builder.routine({output}, weights.operands, [=](Stream& stream, const Views& out, const Views& in) {
    ops::packed_linear(stream, View::contiguous(out[0].address, out[0].dtype, sizes),
                       weights.other(in, 0).value_or(View{}), weights.in(in), weights.other(in, 1),
                       transposed);
  });
  return {output};
}

Tensors unpack(Call& call) {
  Weights weights(call, 1);
  const std::optional<Tensor> indices = call.optional_input(0);
  const Dtype dtype = call.result().dtype;
  const Tensor output = call.output({dtype, ops::unpacked_shape(dtype, weights.declared(), indices)});
  if (indices) weights.operands.push_back(*indices);
  call.builder.routine({output}, weights.operands, [=](Stream& stream, const Views& out, const Views& in) {
    ops::unpack(stream, out[0], weights.in(in), weights.other(in, 0));
  });
  return {output};
}

const OperatorTable packed{
    {"packed_linear", 3, 7, "rows columns group transposed", "format", packed_linear},
    {"unpack", 2, 6, "rows columns group", "format", unpack},
};

}  // namespace
}  // namespace rekindle::graph
