#include "graph/builder.h"

#include <utility>

#include "graph/limits.h"

namespace rekindle::graph {
namespace {

std::vector<Operand> operands_of(const Tensors& tensors) {
  std::vector<Operand> values;
  for (const Tensor& tensor : tensors) values.emplace_back(tensor.value);
  return values;
}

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
  if (from.count() == 0) return contiguous_strides(sizes);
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

void Builder::check_shape(const Dims& sizes) const {
  if (has_limits) graph::check_shape(sizes);
}

Tensor Builder::unchecked(int buffer, const View& view) {
  program.views.push_back(view);
  program.buffers.push_back(buffer);
  return {view, static_cast<int>(program.views.size()) - 1};
}

Tensor Builder::buffer(const TensorType& type, const std::optional<Dims>& strides) {
  check_shape(type.sizes);
  return unchecked(static_cast<int>(program.views.size()),
                   {0, type.dtype, type.sizes, strides.value_or(contiguous_strides(type.sizes))});
}

Tensor Builder::view(const Tensor& base, const View& view) {
  check_shape(view.sizes);
  const int64_t first = static_cast<int64_t>(view.address) / size_of(view.dtype);
  require(
      view.dtype == base.dtype && first >= 0 &&
          (view.count() == 0 || first + view.span() <= buffer_of(base).span()) &&
          std::all_of(view.strides.begin(), view.strides.end(), [](int64_t stride) { return stride >= 0; }),
      "a view of shape ", view.sizes, " leaves its tensor");
  return unchecked(program.buffer_of(base.value), view);
}

void Builder::node(const Tensors& outputs, std::vector<Operand> inputs, Node::Work work) {
  program.nodes.push_back({subject, std::move(inputs), {}, std::move(work)});
  for (const Tensor& output : outputs) program.nodes.back().outputs.push_back(output.value);
}

void Builder::routine(const Tensors& outputs, const Tensors& inputs, Node::Routine launch) {
  node(outputs, operands_of(inputs), std::move(launch));
}

void Builder::product(const Tensor& output, const Tensors& inputs, Node::Product launch) {
  node({output}, operands_of(inputs), std::move(launch));
}

void Builder::offer_pieces(const std::function<void()>& add) {
  std::vector<Node> earlier = std::exchange(program.nodes, {});
  add();
  earlier.back().pieces = std::move(program.nodes);
  program.nodes = std::move(earlier);
}

void Builder::copy_into(const Tensor& target, const Tensor& source) {
  node({target}, {source.value}, Node::Pointwise{&ops::expression("identity"), target.dtype, {}});
}

Tensor Builder::copy(const Tensor& tensor, const std::optional<Dims>& strides) {
  Tensor result = buffer(tensor.type(), strides);
  copy_into(result, tensor);
  return result;
}

Tensor Builder::reshaped(const Tensor& tensor, const Dims& sizes) {
  require(rekindle::product(sizes) == tensor.count(), "a tensor of shape ", tensor.sizes,
          " cannot take the shape ", sizes);
  if (const std::optional<Dims> strides = strides_for_view(tensor, sizes))
    return view(tensor, {tensor.address, tensor.dtype, sizes, *strides});
  return view(copy(tensor), View::contiguous(0, tensor.dtype, sizes));
}

}  // namespace rekindle::graph
