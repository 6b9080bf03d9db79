#include "onnx/trace/algebra.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "ops/pointwise/expression.h"

namespace rekindle::onnx {
namespace {

bool is_half(Dtype dtype) { return is_floating(dtype) && computed_as(dtype) != dtype; }

Dtype common_dtype(const Tensors& operands) {
  for (const Tensor& operand : operands) {
    if (!operand.state().is_bare_number) return operand.dtype();
  }
  return is_integer(operands[0].dtype()) && is_integer(operands.back().dtype()) ? Dtype::i64 : Dtype::f32;
}

Number identity_of(std::string_view reduction, Dtype dtype) {
  if (reduction == "max" || reduction == "min") return extreme(dtype, reduction == "min");
  require(reduction.substr(0, 3) != "arg", "an empty axis has no ", reduction);
  return reduction == "prod" ? 1 : 0;
}

}  // namespace

Tensor pointwise(const char* op, const Tensors& operands, const Numbers& scalars,
                 std::optional<Dtype> compute) {
  const Dtype dtype = compute ? *compute : common_dtype(operands);
  if (!compute && is_half(dtype)) {
    Tensors wide;
    for (const Tensor& operand : operands) wide.push_back(operand.unrounded());
    const Tensor result = pointwise(op, wide, scalars, Dtype::f32);
    return is_floating(result.dtype()) ? narrowed(result, dtype) : result;
  }
  return add({op,
              operands,
              {{"compute", std::string(traits(dtype).name)}, {"scalars", scalars}},
              ops::expression(op).result_for(dtype)});
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  return pointwise(is_integer(common_dtype({a, b})) ? "div_trunc" : "div", {a, b});
}

Tensor where(const Tensor& condition, const Tensor& then, const Tensor& otherwise) {
  const Tensor wide_then = then.unrounded(), wide_otherwise = otherwise.unrounded();
  const Dtype dtype = common_dtype({then, otherwise});
  const bool is_wide = is_half(dtype) && (then.state().unrounded || otherwise.state().unrounded);
  return narrowed(
      pointwise("where", {condition, wide_then, wide_otherwise}, {}, is_wide ? Dtype::f32 : dtype), dtype);
}

Tensor cast(const Tensor& tensor, Dtype dtype) {
  if (!tensor || (tensor.dtype() == dtype && !tensor.state().is_bare_number)) return tensor;
  return dtype == Dtype::b8 ? pointwise("ne", {tensor, 0}, {}, tensor.dtype())
                            : pointwise("identity", {tensor}, {}, dtype);
}

Tensor widened(const Tensor& tensor) {
  return tensor && is_half(tensor.dtype()) ? cast(tensor.unrounded(), Dtype::f32) : tensor;
}

Tensor narrowed(const Tensor& wide, Dtype dtype) {
  Tensor result = cast(wide, dtype);
  if (is_half(dtype) && wide.dtype() == Dtype::f32) result.set_unrounded(wide);
  return result;
}

Tensor full(const Shape& shape, Dtype dtype, const Number& value) {
  return expand(cast(value, dtype), shape);
}

Tensor arange(const Number& count, Dtype dtype, const Number& start, const Number& step) {
  return add({"arange", {}, {{"start", start}, {"step", step}}, dtype, Shape{count}});
}

Number extreme(Dtype dtype, bool highest) {
  if (is_floating(dtype)) return highest ? HUGE_VAL : -HUGE_VAL;
  if (dtype == Dtype::b8) return highest ? 1 : 0;
  const int64_t top = INT64_MAX >> (64 - traits(dtype).bits);
  if (!is_signed(dtype)) return highest ? 2 * top + 1 : 0;
  return highest ? top : -top - 1;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape broadcast(const Shape& first, const Shape& second) {
  if (first.size() < second.size()) return broadcast(second, first);
  Shape shape = first;
  for (size_t i = 0, d = first.size() - second.size(); i < second.size(); ++i, ++d) {
    if (!second[i].is_always(1)) shape[d] = choose(first[d] == 1, second[i], first[d]);
  }
  return shape;
}

Integers axes_between(int first, int end) {
  Integers axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Tensor reshape(const Tensor& tensor, const Shape& shape) { return add({"reshape", {tensor}, {}, {}, shape}); }

Tensor expand(const Tensor& tensor, const Shape& shape) { return add({"expand", {tensor}, {}, {}, shape}); }

Tensor permute(const Tensor& tensor, const Integers& order) {
  if (order == axes_between(0, tensor.rank())) return tensor;
  Shape shape;  // so that the sizes keep their formulas
  for (const int64_t axis : order) shape.push_back(tensor.size(axis));
  return add({"permute", {tensor}, {{"dims", numbers(order)}}, {}, shape});
}

Tensor transpose(const Tensor& tensor, int64_t first, int64_t second) {
  Integers order = axes_between(0, tensor.rank());
  std::swap(order[tensor.axis(first)], order[tensor.axis(second)]);
  return permute(tensor, order);
}

Tensor move_axis(const Tensor& tensor, int64_t from, int64_t to) {
  Integers order = axes_between(0, tensor.rank());
  order.erase(order.begin() + tensor.axis(from));
  order.insert(order.begin() + tensor.axis(to), tensor.axis(from));
  return permute(tensor, order);
}

Tensor unsqueeze(const Tensor& tensor, int64_t axis) {
  const auto place = static_cast<int>(axis < 0 ? axis + tensor.rank() + 1 : axis);
  return reshape(tensor, joined(joined(tensor.sizes(0, place), {1}), tensor.sizes(place, tensor.rank())));
}

Tensor merge_axes(const Tensor& tensor, int first, int end) {
  return reshape(tensor, joined(joined(tensor.sizes(0, first), {product(tensor.sizes(first, end))}),
                                tensor.sizes(end, tensor.rank())));
}

Tensor split_axis(const Tensor& tensor, int64_t axis, const Shape& sizes) {
  const int place = tensor.axis(axis);
  return reshape(tensor,
                 joined(joined(tensor.sizes(0, place), sizes), tensor.sizes(place + 1, tensor.rank())));
}

Tensor along(const Tensor& vector, int axis, int rank) {
  if (!vector || vector.rank() == 0) return vector;
  if (vector.count().is_always(1)) return reshape(vector, {});
  require(axis >= 0 && axis < rank, "a tensor of rank ", rank, " has no axis ", axis);
  return reshape(vector, joined({vector.count()}, Shape(rank - axis - 1, 1)));
}

Tensor slice(const Tensor& tensor, int64_t axis, const Number& start, const Number& end, const Number& step) {
  Shape none = tensor.shape();
  const Number size = std::exchange(none[tensor.axis(axis)], 0);
  const auto place = [&](const Number& given) {
    return larger(0, smaller(given, size) + choose(given < 0, size, 0));
  };
  if (const Number takes_none = place(end) <= place(start); !takes_none.now().is_zero() && holds(takes_none))
    return {tensor.dtype(), none};
  return add({"slice", {tensor}, {{"dim", axis}, {"start", start}, {"end", end}, {"step", step}}});
}

Tensor select(const Tensor& tensor, int64_t axis, const Number& index) {
  return add({"select", {tensor}, {{"dim", axis}, {"index", index}}});
}

// A lookup fuses with its neighbours, and the host can do one.
Tensor flip(const Tensor& tensor, int64_t axis) {
  return take(tensor, axis, arange(tensor.size(axis), Dtype::i32, tensor.size(axis) - 1, -1));
}

Tensor concatenate(const Tensors& parts, int64_t axis) {
  Tensors kept;
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(kept),
               [&](const Tensor& part) { return !is_empty(part); });
  return kept.size() == 1 ? kept[0] : add({"concatenate", kept.empty() ? parts : kept, {{"dim", axis}}});
}

Tensor stack(const Tensors& parts, int64_t axis) {
  Tensors slabs;
  for (const Tensor& part : parts) slabs.push_back(unsqueeze(part, axis));
  return concatenate(slabs, axis);
}

Tensor repeat(const Tensor& tensor, int64_t axis, const Number& count) {
  if (count.is_always(1)) return tensor;
  const int place = tensor.axis(axis);
  const Tensor spaced = unsqueeze(tensor, place + 1);
  Shape shape = spaced.shape();
  shape[place + 1] = count;
  return merge_axes(expand(spaced, shape), place, place + 2);
}

Tensor pad(const Tensor& tensor, const Numbers& before, const Numbers& after, const Number& value) {
  const auto is_zero = [](const Number& amount) { return allows(amount == 0); };
  if (std::all_of(before.begin(), before.end(), is_zero) && std::all_of(after.begin(), after.end(), is_zero))
    return tensor;
  if (!is_empty(tensor)) {
    return add(
        {"pad", {tensor}, {{"before", before}, {"after", after}, {"mode", "constant"}, {"value", value}}});
  }
  Shape shape = tensor.shape();
  for (size_t i = 0, d = shape.size() - before.size(); i < before.size(); ++i, ++d)
    shape.at(d) = shape.at(d) + before[i] + after.at(i);
  return full(shape, tensor.dtype(), value);
}

Tensor index(const Tensor& tensor, const Tensors& indices) {
  Tensors operands{tensor};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return add({"index", operands, {{"wraps", 1}}});
}

Tensor take(const Tensor& tensor, int64_t axis, const Tensor& indices) {
  Tensors leading(tensor.axis(axis));
  leading.push_back(indices);
  return index(tensor, leading);
}

Tensor gather(const Tensor& tensor, int64_t axis, const Tensor& indices) {
  Shape shape = tensor.shape();
  shape[tensor.axis(axis)] = indices.size(tensor.axis(axis) - tensor.rank());
  return add({"gather", {tensor, expand(indices, shape)}, {{"dim", axis}}});
}

Tensor nonzero(const Tensor& mask) {
  const Number count = read_one(reduce("sum", mask, axes_between(0, mask.rank()), false, Dtype::i32));
  return add({"nonzero", {mask}, {}, Dtype::i64, Shape{count, mask.rank()}});
}

Tensor reduce(const char* op, const Tensor& tensor, const Integers& axes, bool keep,
              std::optional<Dtype> dtype) {
  if (axes.empty()) return cast(tensor, dtype.value_or(tensor.dtype()));
  if (!dtype && is_half(tensor.dtype()) && std::string_view(op).substr(0, 3) != "arg")
    return narrowed(reduce(op, tensor.unrounded(), axes, keep, Dtype::f32), tensor.dtype());
  if (!is_empty(tensor)) return add({op, {tensor}, {{"dims", numbers(axes)}, {"keep", keep ? 1 : 0}}, dtype});
  Shape ones = tensor.shape();
  for (const int64_t axis : axes) ones[tensor.axis(axis)] = 1;
  const Tensor stand_in(tensor.dtype(), ones);
  if (is_empty(stand_in))
    return add({op, {stand_in}, {{"dims", numbers(axes)}, {"keep", keep ? 1 : 0}}, dtype});
  return reduce(op, full(ones, tensor.dtype(), identity_of(op, tensor.dtype())), axes, keep, dtype);
}

Tensor softmax(const Tensor& tensor, int64_t axis) {
  return narrowed(add({"softmax", {tensor.unrounded()}, {{"dim", axis}}, computed_as(tensor.dtype())}),
                  tensor.dtype());
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 1) return select(matmul(unsqueeze(a, 0), b), -2 + (b.rank() == 1 ? 1 : 0), 0);
  if (b.rank() == 1) return select(matmul(a, unsqueeze(b, 1)), -1, 0);
  // Attention's weights lose too much as halves. A product with a matrix of weights stays in half precision.
  if (b.rank() > 2 && a.state().unrounded) return narrowed(matmul(a.unrounded(), widened(b)), a.dtype());
  const Dtype dtype = a.dtype() == Dtype::i8 ? Dtype::i32 : a.dtype();
  const Shape batch = broadcast(a.sizes(0, a.rank() - 2), b.sizes(0, b.rank() - 2));
  const Shape shape = joined(batch, {a.size(-2), b.size(-1)});
  if (is_empty(a) || is_empty(b)) return full(shape, dtype, 0);
  const auto batched = [&](const Tensor& factor) {
    const Shape matrix = factor.sizes(factor.rank() - 2, factor.rank());
    return reshape(expand(factor, joined(batch, matrix)), joined({product(batch)}, matrix));
  };
  const Tensors factors =
      b.rank() == 2 ? Tensors{merge_axes(a, 0, a.rank() - 1), b} : Tensors{batched(a), batched(b)};
  return reshape(add({"matmul", factors, {{"alpha", 1}, {"beta", 0}}, dtype}), shape);
}

}  // namespace rekindle::onnx
