// The registry's operators as functions of traced tensors, with NumPy's conventions.
#pragma once

#include "onnx/trace/trace.h"

namespace rekindle::onnx {

inline Tensor add(const Request& request) { return Trace::current().add(request)[0]; }

// A row of the expression table. Unless told, it computes in the dtype of the first tensor. As on ONNX
// Runtime's CPU, halves are then not rounded on their way to the next such row or reduction.
Tensor pointwise(const char* op, const Tensors& operands, const Numbers& scalars = {},
                 std::optional<Dtype> compute = std::nullopt);
inline Tensor operator+(const Tensor& a, const Tensor& b) { return pointwise("add", {a, b}, {1}); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return pointwise("sub", {a, b}, {1}); }
inline Tensor operator*(const Tensor& a, const Tensor& b) { return pointwise("mul", {a, b}); }
// Integers round towards zero.
Tensor operator/(const Tensor& a, const Tensor& b);
inline Tensor operator<(const Tensor& a, const Tensor& b) { return pointwise("lt", {a, b}); }
inline Tensor operator<=(const Tensor& a, const Tensor& b) { return pointwise("le", {a, b}); }
inline Tensor operator&(const Tensor& a, const Tensor& b) { return pointwise("logical_and", {a, b}); }
inline Tensor equal(const Tensor& a, const Tensor& b) { return pointwise("eq", {a, b}); }
// If the second is absent, these give the first.
inline Tensor plus(const Tensor& a, const Tensor& b) { return b ? a + b : a; }
inline Tensor times(const Tensor& a, const Tensor& b) { return b ? a * b : a; }
Tensor where(const Tensor& condition, const Tensor& then, const Tensor& otherwise);
// An absent tensor stays absent.
Tensor cast(const Tensor& tensor, Dtype dtype);
// Halves become float32, and back.
Tensor widened(const Tensor& tensor);
Tensor narrowed(const Tensor& wide, Dtype dtype);

Tensor full(const Shape& shape, Dtype dtype, const Number& value);
Tensor arange(const Number& count, Dtype dtype = Dtype::i32, const Number& start = 0, const Number& step = 1);
// The lowest or highest value, which for floats is infinite.
Number extreme(Dtype dtype, bool highest);

Shape joined(Shape first, const Shape& second);
Shape broadcast(const Shape& first, const Shape& second);
Integers axes_between(int first, int end);

Tensor reshape(const Tensor& tensor, const Shape& shape);
Tensor expand(const Tensor& tensor, const Shape& shape);
Tensor permute(const Tensor& tensor, const Integers& order);
Tensor transpose(const Tensor& tensor, int64_t first = -2, int64_t second = -1);
Tensor move_axis(const Tensor& tensor, int64_t from, int64_t to);
Tensor unsqueeze(const Tensor& tensor, int64_t axis);
// The axes from `first` up to `end`, as one.
Tensor merge_axes(const Tensor& tensor, int first, int end);
Tensor split_axis(const Tensor& tensor, int64_t axis, const Shape& sizes);
// A vector or a single element, shaped to run along an axis of a tensor of that rank.
Tensor along(const Tensor& vector, int axis, int rank);
Tensor slice(const Tensor& tensor, int64_t axis, const Number& start, const Number& end,
             const Number& step = 1);
Tensor select(const Tensor& tensor, int64_t axis, const Number& index);
Tensor flip(const Tensor& tensor, int64_t axis);
Tensor concatenate(const Tensors& parts, int64_t axis);
Tensor stack(const Tensors& parts, int64_t axis);
// Each element, so many times in a row.
Tensor repeat(const Tensor& tensor, int64_t axis, const Number& count);
// For the last axes. A negative amount crops.
Tensor pad(const Tensor& tensor, const Numbers& before, const Numbers& after, const Number& value = 0);

// The indices are for the leading axes, and an absent one skips its axis. Negative ones count from the end.
Tensor index(const Tensor& tensor, const Tensors& indices);
Tensor take(const Tensor& tensor, int64_t axis, const Tensor& indices);
// As torch.gather, but the indices are broadcast along the other axes.
Tensor gather(const Tensor& tensor, int64_t axis, const Tensor& indices);
// A row of coordinates for each true element. It waits for their count.
Tensor nonzero(const Tensor& mask);

Tensor reduce(const char* op, const Tensor& tensor, const Integers& axes, bool keep = false,
              std::optional<Dtype> dtype = std::nullopt);
Tensor softmax(const Tensor& tensor, int64_t axis);
// Two int8 operands give int32.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace rekindle::onnx
