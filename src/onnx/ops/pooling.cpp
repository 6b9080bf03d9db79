#include "onnx/ops/windows.h"

namespace rekindle::onnx {
namespace {

struct Pool : Windows {
  Pool(const Node& node, const Tensor& given)
      : Windows(node, given, node.integers("kernel_shape")),
        image(given),
        rounds_up(node.flag("ceil_mode")) {}

  // Whether the registry's pools can do the padding.
  bool is_direct() const {
    for (int d = 0; d < rank(); ++d) {
      if (!allows(before[d] <= size[d] / 2)) return false;
    }
    return has_even_padding();
  }

  Request request(const char* op, const Tensor& input, bool pads) const {
    return {op,
            {input},
            {{"window", numbers(size)},
             {"stride", numbers(stride)},
             {"padding", pads ? before : Numbers(rank(), 0)},
             {"round_up", pads && rounds_up ? 1 : 0}}};
  }

  // How far the last window reaches past the padding. None starts there.
  Numbers overhang() const {
    Numbers amounts(rank(), 0);
    for (int d = 0; d < rank() && rounds_up; ++d) {
      const Number inside = image.size(d + 2) + before[d], room = inside + after[d] - reach(d);
      const Number last = (room + stride[d] - 1) / stride[d] * stride[d];
      amounts[d] = choose(last < inside, last - room, 0);
    }
    return amounts;
  }

  Tensor padded(const Tensor& input, const Number& in_padding, const Number& beyond) const {
    return pad(pad(input, before, after, in_padding), Numbers(rank(), 0), overhang(), beyond);
  }

  Tensor sums(const Tensor& input, const Number& in_padding = 0) const {
    return reduce("sum", unfolded(padded(input, in_padding, 0)), axes_between(rank() + 2, 2 * rank() + 2));
  }

  Tensor image;
  bool rounds_up;
};

Results max_pool(const Call& call) {
  const Pool pool(call.node, call[0]);
  const Tensor x = call[0];
  const Number lowest = extreme(x.dtype(), false);
  const bool is_direct = pool.is_direct();
  Request request = pool.request("max_pool", is_direct ? x : pool.padded(x, lowest, lowest), is_direct);
  request.attributes.emplace("dilation", numbers(pool.dilation));
  const Tensors results = Trace::current().add(request);
  if (!call->has_output(1)) return results[0];
  // The registry counts within each padded plane, and ONNX through the whole batch.
  const Tensor& pooled = request.operands[0];
  const bool by_columns = call->flag("storage_order");
  Tensor positions =
      reshape(arange(x.size(0) * x.size(1), Dtype::i64), joined(x.sizes(0, 2), Shape(pool.rank(), 1))) *
      product(x.sizes(2, x.rank()));
  for (int d = 2; d < x.rank(); ++d) {
    const Tensor place =
        pointwise("remainder", {results[1] / product(pooled.sizes(d + 1, x.rank())), pooled.size(d)});
    const Number step = product(by_columns ? x.sizes(2, d) : x.sizes(d + 1, x.rank()));
    positions = positions + (place - (is_direct ? 0 : pool.before[d - 2])) * step;
  }
  return Tensors{results[0], positions};
}

Results unpool(const Call& call) {
  const Tensor x = call[0];
  const Windows windows(call.node, x, call->integers("kernel_shape"));
  Shape shape = x.sizes(0, 2);
  for (int d = 0; d < windows.rank(); ++d)
    shape.push_back((x.size(d + 2) - 1) * windows.stride[d] + windows.size[d] - windows.before[d] -
                    windows.after[d]);
  const Tensors operands{full({product(shape)}, x.dtype(), 0), x, call[1]};
  return reshape(add({"index_put", operands, {{"combine", "last"}}}), shape);
}

Integers space_of(const Tensor& image) { return axes_between(2, image.rank()); }

Results norm_pool(const Call& call) {
  const auto order = static_cast<double>(call->integer("p", 2));
  const Tensor powers = pointwise("pow", {pointwise("abs", {widened(call[0])}), order});
  const Tensor sums = call->op == "LpPool" ? Pool(call.node, powers).sums(powers)
                                           : reduce("sum", powers, space_of(powers), true);
  return cast(pointwise("pow", {sums, 1 / order}), call[0].dtype());
}

// ONNX's reference and its runtime divide such a last window by different counts.
const char* objection_to_average(const Node& node) {
  const bool is_disputed = node.flag("ceil_mode") && node.flag("count_include_pad") &&
                           !product(node.list("dilations")).is_always(1);
  return is_disputed ? "dilation with ceil_mode and count_include_pad" : objection_to_windows(node);
}

#define WINDOWS "auto_pad ceil_mode dilations kernel_shape pads strides"

// clang-format off
const MappingTable pools{
    {"MaxPool", WINDOWS " storage_order", max_pool, objection_to_windows},
    {"AveragePool", WINDOWS " count_include_pad", [](const Call& call) { return average_pool(call.node, call[0]); }, objection_to_average},
    {"LpPool", WINDOWS " p", norm_pool, objection_to_windows},
    {"MaxUnpool", "kernel_shape pads strides", unpool, nullptr, 2},
    {"GlobalAveragePool", "", [](const Call& call) { return reduce("mean", call[0], space_of(call[0]), true); }},
    {"GlobalMaxPool", "", [](const Call& call) { return reduce("max", call[0], space_of(call[0]), true); }},
    {"GlobalLpPool", "p", norm_pool},
};
// clang-format on

}  // namespace

Tensor average_pool(const Node& node, const Tensor& image) {
  const Pool pool(node, image);
  const int counts_padding = node.flag("count_include_pad") ? 1 : 0;
  if (pool.is_direct() && pool.dilation == Integers(pool.rank(), 1)) {
    Request request = pool.request("average_pool", image, true);
    request.attributes.emplace("count_padding", counts_padding);
    return add(request);
  }
  const Tensor wide = widened(image),
               ones = full(joined({1, 1}, image.sizes(2, image.rank())), wide.dtype(), 1);
  return cast(pool.sums(wide) / pool.sums(ones, counts_padding), image.dtype());
}

}  // namespace rekindle::onnx
