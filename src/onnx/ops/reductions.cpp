// Reductions, running sums and softmax.
#include <cmath>

#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

// Each keeps the reduced axes.
using Reduction = Tensor (*)(const Tensor&, const Integers&);

Tensor sum(const Tensor& x, const Integers& axes) { return reduce("sum", x, axes, true); }

Tensor mean(const Tensor& x, const Integers& axes) {
  if (is_floating(x.dtype())) return reduce("mean", x, axes, true);
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(x.size(axis));
  return reduce("sum", x, axes, true, Dtype::i64) / larger(product(sizes), 1);
}

Tensor log_sum_exp(const Tensor& x, const Integers& axes) {
  const Tensor top = reduce("max", x, axes, true), shift = where(pointwise("abs", {top}) < HUGE_VAL, top, 0);
  return pointwise("log", {sum(pointwise("exp", {x - shift}), axes)}) + shift;
}

const char* objection_to_integers(const Node& node) {
  return is_integer(*node.inputs[0].dtype) ? "integers" : nullptr;
}

Results over_axes(const Call& call, Reduction reduction, bool widens) {
  const Tensor x = call[0];
  std::set<int64_t> axes;
  for (const int64_t axis : fixed(call.argument(1, "axes"))) axes.insert(x.axis(axis));
  const bool takes_all = axes.empty() && !call->flag("noop_with_empty_axes");
  const Integers list = takes_all ? axes_between(0, x.rank()) : Integers(axes.begin(), axes.end());
  const Tensor kept = narrowed(reduction(widens ? widened(x) : x, list), x.dtype());
  if (call->integer("keepdims", 1) != 0) return kept;
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (!takes_all && axes.count(d) == 0) shape.push_back(x.size(d));
  }
  return reshape(kept, shape);
}

Mapping row(const char* op, Reduction reduction, bool widens = false,
            const char* (*objection)(const Node&) = nullptr) {
  return {op, "axes keepdims noop_with_empty_axes",
          [=](const Call& call) { return over_axes(call, reduction, widens); }, objection};
}

Results position(const Call& call) {
  const char* op = call->op == "ArgMax" ? "argmax" : "argmin";
  const int64_t axis = call->integer("axis", 0);
  const bool keep = call->integer("keepdims", 1) != 0;
  if (!call->flag("select_last_index")) return reduce(op, call[0], {axis}, keep);
  return call[0].size(axis) - 1 - reduce(op, flip(call[0], axis), {axis}, keep);
}

Results running(const Call& call) {
  const bool sums = call->op == "CumSum", reverses = call->flag("reverse");
  const int axis = call[0].axis(fixed(read_one(call[1])));
  Tensor x = reverses ? flip(call[0], axis) : call[0];
  if (call->flag("exclusive")) {
    Numbers before(x.rank(), 0), after(x.rank(), 0);
    before[axis] = 1, after[axis] = -1;
    x = pad(x, before, after, sums ? 0 : 1);
  }
  x = add({sums ? "cumulative_sum" : "cumulative_product", {x}, {{"dim", axis}}});
  return reverses ? flip(x, axis) : x;
}

// ONNX asks for relative accuracy even where one class has nearly all, so the 1 of the largest stays out of
// the sum.
Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor shifted = widened(x) - reduce("max", x, {axis}, true);
  const Tensor others = sum(where(shifted < 0, pointwise("exp", {shifted}), 0), {axis});
  const Tensor ties = reduce("sum", equal(shifted, 0), {axis}, true, shifted.dtype()) - 1;
  return cast(shifted - pointwise("log1p", {others + ties}), x.dtype());
}

Tensor hardmax(const Tensor& x, int axis) {
  return cast(equal(reduce("argmax", x, {axis}, true), along(arange(x.size(axis)), axis, x.rank())),
              x.dtype());
}

// Before opset 13, these work on all axes from the given one on.
Results along_rows(const Call& call) {
  const bool flattens = call->version < 13;
  const int axis = call[0].axis(call->integer("axis", flattens ? 1 : -1));
  const Tensor x = flattens ? merge_axes(call[0], axis, call[0].rank()) : call[0];
  const Tensor rows = call->op == "Softmax"   ? softmax(x, axis)
                      : call->op == "Hardmax" ? hardmax(x, axis)
                                              : log_softmax(x, axis);
  return flattens ? reshape(rows, call[0].shape()) : rows;
}

using X = const Tensor&;
using Axes = const Integers&;

// clang-format off
const MappingTable reductions{
    row("ReduceSum", sum),
    row("ReduceMean", mean),
    row("ReduceProd", [](X x, Axes axes) { return reduce("prod", x, axes, true); }),
    row("ReduceMax", [](X x, Axes axes) { return reduce("max", x, axes, true); }),
    row("ReduceMin", [](X x, Axes axes) { return reduce("min", x, axes, true); }),
    row("ReduceL1", [](X x, Axes axes) { return sum(pointwise("abs", {x}), axes); }),
    row("ReduceSumSquare", [](X x, Axes axes) { return sum(x * x, axes); }, true),
    row("ReduceL2", [](X x, Axes axes) { return pointwise("sqrt", {sum(x * x, axes)}); }, true, objection_to_integers),
    row("ReduceLogSum", [](X x, Axes axes) { return pointwise("log", {sum(x, axes)}); }, true, objection_to_integers),
    row("ReduceLogSumExp", log_sum_exp, true, objection_to_integers),
    {"ArgMax", "axis keepdims select_last_index", position},
    {"ArgMin", "axis keepdims select_last_index", position},
    {"CumSum", "exclusive reverse", running},
    {"CumProd", "exclusive reverse", running},
    {"Softmax", "axis", along_rows},
    {"LogSoftmax", "axis", along_rows},
    {"Hardmax", "axis", along_rows},
};
// clang-format on

}  // namespace
}  // namespace rekindle::onnx
