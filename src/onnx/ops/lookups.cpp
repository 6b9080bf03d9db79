// Operators whose places depend on data.
#include "onnx/ops/lookups.h"

#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

Tensor from_start(const Tensor& indices, const Number& size) {
  return where(indices < 0, indices + size, indices);
}

std::string combination(const Call& call) {
  const std::string given = call->word("reduction", "none");
  return given == "none" ? "last" : given == "add" ? "sum" : given == "mul" ? "product" : given;
}

Results gather_slices(const Call& call) {
  const int64_t axis = call->integer("axis", 0);
  const std::optional<Number> only = call[1].number();
  return only && !only->varies() && call[1].rank() == 0 ? select(call[0], axis, *only)
                                                        : take(call[0], axis, call[1]);
}

Results gather_elements(const Call& call) {
  const int64_t axis = call->integer("axis", 0);
  return add({"gather", {call[0], from_start(call[1], call[0].size(axis))}, {{"dim", axis}}});
}

// The last axis holds coordinates.
Tensors columns_of(const Tensor& indices) {
  Tensors columns;
  for (int64_t i = 0, count = fixed(indices.size(-1)); i < count; ++i)
    columns.push_back(select(indices, -1, i));
  return columns;
}

Results gather_points(const Call& call) {
  Tensors indices = columns_of(call[1]);
  for (auto d = static_cast<int>(call->integer("batch_dims", 0)); d-- > 0;)
    indices.insert(indices.begin(), along(arange(call[0].size(d)), d, call[1].rank() - 1));
  return index(call[0], indices);
}

Results scatter_elements(const Call& call) {
  if (is_empty(call[1])) return call[0];
  const int64_t axis = call->integer("axis", 0);
  return add({"scatter",
              {call[0], call[2], from_start(call[1], call[0].size(axis))},
              {{"dim", axis}, {"combine", combination(call)}}});
}

Results scatter_points(const Call& call) {
  if (is_empty(call[2])) return call[0];
  Tensors operands = columns_of(call[1]);
  operands.insert(operands.begin(), {call[0], call[2]});
  return add({"index_put", operands, {{"wraps", 1}, {"combine", combination(call)}}});
}

Results write_to_cache(const Call& call) {
  const Tensor cache = call[0], update = call[1];
  const int axis = cache.axis(call->integer("axis", -2));
  Tensor places =
      plus(along(arange(update.size(axis), Dtype::i64), axis, cache.rank()), along(call[2], 0, cache.rank()));
  if (call->word("mode", "linear") == "circular") places = pointwise("remainder", {places, cache.size(axis)});
  return add(
      {"scatter", {cache, update, expand(places, update.shape())}, {{"dim", axis}, {"combine", "last"}}});
}

Results one_hot(const Call& call) {
  const Number depth = Number::apply("trunc", {read_one(call[1])});
  const Tensor indices = unsqueeze(from_start(cast(call[0], Dtype::i64), depth), -1), values = call[2];
  const Tensor last = where(equal(indices, arange(depth)), select(values, 0, 1), select(values, 0, 0));
  return move_axis(last, -1, call->integer("axis", -1));
}

Results compress(const Call& call) {
  const Tensor x = call->has("axis") ? call[0] : reshape(call[0], {call[0].count()});
  const int64_t axis = call->integer("axis", 0);
  return take(x, axis, select(nonzero(slice(call[1], 0, 0, x.size(axis))), 1, 0));
}

Results coordinates(const Call& call) {
  const Tensor mask = cast(call[0], Dtype::b8);
  return transpose(nonzero(mask.rank() == 0 ? reshape(mask, {1}) : mask));
}

Results top(const Call& call) {
  const Number count = call.argument(1, "k").at(0);
  return Trace::current().add(
      {"sort",
       {call[0]},
       {{"dim", call->integer("axis", -1)}, {"count", count}, {"descending", call->integer("largest", 1)}}});
}

Results reverse(const Call& call) {
  return reverse_sequences(call[0], call[1], call[0].axis(call->integer("time_axis", 0)),
                           call[0].axis(call->integer("batch_axis", 1)));
}

const MappingTable lookups{
    {"Gather", "axis", gather_slices},
    {"GatherElements", "axis", gather_elements},
    {"GatherND", "batch_dims", gather_points},
    {"Scatter", "axis", scatter_elements},
    {"ScatterElements", "axis reduction", scatter_elements},
    {"ScatterND", "reduction", scatter_points},
    {"TensorScatter", "axis mode", write_to_cache},
    {"OneHot", "axis", one_hot},
    {"TopK", "axis k largest sorted", top},
    {"ReverseSequence", "batch_axis time_axis", reverse},
    {.op = "Compress", .attributes = "axis", .translate = compress, .sizes_depend_on_data = true},
    {.op = "NonZero", .attributes = "", .translate = coordinates, .sizes_depend_on_data = true},
};

}  // namespace

Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int time_axis, int batch_axis) {
  Shape shape(x.rank(), 1);
  shape[time_axis] = x.size(time_axis);
  const Tensor steps = reshape(arange(x.size(time_axis)), shape), ends = along(lengths, batch_axis, x.rank());
  return gather(x, time_axis, where(steps < ends, ends - 1 - steps, steps));
}

}  // namespace rekindle::onnx
