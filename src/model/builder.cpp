#include "model/builder.h"

#include "ops/copy/copy.h"

namespace rekindle::model {
namespace {

using Kind = graph::Node::Kind;

std::vector<graph::Number> numbers_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

Dims strides_in_order(const Dims& sizes, const Dims& innermost_first) {
  Dims strides = sizes;
  int64_t stride = 1;
  for (const int64_t d : innermost_first) {
    strides[static_cast<int>(d)] = stride;
    stride *= sizes[static_cast<int>(d)];
  }
  return strides;
}

// Each new dimension must lie within one run of old ones that follow each other in memory.
std::optional<Dims> strides_for_view(const View& from, const Dims& sizes) {
  Dims strides = sizes;
  int old = from.rank() - 1;
  int64_t left = 1, stride = 1;  // of the current run
  for (int d = sizes.size() - 1; d >= 0; --d) {
    for (; left % sizes[d] != 0; left *= from.sizes[old--]) {
      if (from.sizes[old] == 1) continue;
      if (left == 1) stride = from.strides[old];
      if (from.strides[old] != left * stride) return std::nullopt;
    }
    strides[d] = stride;
    stride *= sizes[d];
    left /= sizes[d];
  }
  return strides;
}

}  // namespace

Dims strides_like(const Dims& sizes, const View& other) {
  Dims order;
  for (int d = sizes.size() - 1; d >= 0; --d) {
    if (other.sizes[d] > 1 && other.strides[d] == 0) return contiguous_strides(sizes);
    order.push_back(d);
  }
  if (other.is_contiguous()) return contiguous_strides(sizes);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return other.strides[a] < other.strides[b]; });
  return strides_in_order(sizes, order);
}

Dims channels_last_strides(const Dims& sizes) { return strides_in_order(sizes, {1, 3, 2, 0}); }

Tensor Builder::add_value(int buffer, const View& view) {
  const Scalar offset = static_cast<int64_t>(view.address) / size_of(view.dtype);
  graph.values.push_back({buffer, view.dtype, numbers_of(view.sizes), numbers_of(view.strides), offset});
  counts_.push_back(view.count());
  return {view, static_cast<int>(graph.values.size()) - 1};
}

Tensor Builder::buffer(const TensorType& type, const std::optional<Dims>& strides) {
  return add_value(static_cast<int>(graph.values.size()),
                   {0, type.dtype, type.sizes, strides.value_or(contiguous_strides(type.sizes))});
}

Tensor Builder::view(const Tensor& base, const View& view) {
  check_shape(view.sizes);
  const int64_t first = static_cast<int64_t>(view.address) / size_of(view.dtype);
  require(
      view.dtype == base.dtype && first >= 0 && first + view.span() <= elements_of_buffer(base) &&
          std::all_of(view.strides.begin(), view.strides.end(), [](int64_t stride) { return stride >= 0; }),
      "a view of shape ", view.sizes, " leaves its tensor");
  return add_value(graph.values[base.value].buffer, view);
}

void Builder::node(Kind kind, const char* op, Dtype compute, std::vector<graph::Operand> inputs,
                   const Tensor& output, const std::vector<Scalar>& attributes) {
  graph.nodes.push_back({kind,
                         op,
                         subject,
                         compute,
                         std::move(inputs),
                         {output.value},
                         {attributes.begin(), attributes.end()}});
}

void Builder::routine(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                      graph::Routine launch) {
  node(Kind::routine, "routine", outputs[0].dtype, {}, outputs[0]);
  graph::Node& added = graph.nodes.back();
  for (const Tensor& input : inputs) added.inputs.emplace_back(input.value);
  for (size_t i = 1; i < outputs.size(); ++i) added.outputs.push_back(outputs[i].value);
  added.routine = std::move(launch);
}

Tensor Builder::copy(const Tensor& tensor, const std::optional<Dims>& strides) {
  Tensor result = buffer(tensor.type(), strides);
  if (is_complex(tensor.dtype)) {  // the graph fuses only real numbers
    routine({result}, {tensor},
            [](Stream& stream, const std::vector<View>& out, const std::vector<View>& in) {
              ops::copy(stream, out[0], in[0]);
            });
  } else {
    node(Kind::pointwise, "identity", tensor.dtype, {tensor.value}, result);
  }
  return result;
}

Tensor Builder::reshaped(const Tensor& tensor, const Dims& sizes) {
  require(product(sizes) == tensor.count(), "a tensor of shape ", tensor.sizes, " cannot take the shape ",
          sizes);
  if (const std::optional<Dims> strides = strides_for_view(tensor, sizes))
    return view(tensor, {tensor.address, tensor.dtype, sizes, *strides});
  return view(copy(tensor), View::contiguous(0, tensor.dtype, sizes));
}

}  // namespace rekindle::model
