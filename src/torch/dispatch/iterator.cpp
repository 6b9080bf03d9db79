#include "torch/dispatch/iterator.h"

#include "torch/device/pinned.h"

namespace rekindle::adapter {
namespace {

// The iterator lists its dimensions innermost first, with strides in bytes.
View operand_view(const at::TensorIteratorBase& iterator, int operand) {
  const Tensor& tensor = iterator.tensor(operand);
  View view = movable_view_of(tensor);
  const int shift = ceil_log2(size_of(view.dtype));
  view.sizes.truncate(0);
  view.strides.truncate(0);
  for (int d = iterator.ndim() - 1; d >= 0; --d) {
    view.sizes.push_back(iterator.shape()[d]);
    view.strides.push_back(iterator.strides(operand)[d] >> shift);
  }
  return view;
}

bool takes_float8(const ops::Expression& expression) {
  const std::string_view name = expression.name;
  return expression.result == ops::Result::boolean || name == "abs" || name == "where";
}

}  // namespace

ops::Pointwise pointwise_call(const at::TensorIteratorBase& iterator, const ops::Expression& expression,
                              std::optional<c10::ScalarType> compute) {
  const c10::ScalarType type = compute ? *compute : iterator.common_dtype();
  const bool in_float8 = c10::isFloat8Type(type) && takes_float8(expression);
  const Dtype dtype = in_float8 ? stored_dtype_of(type) : dtype_of(type);
  ops::Pointwise call(expression, dtype);
  for (int i = 0; i < iterator.noutputs(); ++i) call.output(operand_view(iterator, i));
  for (int i = iterator.noutputs(); i < iterator.ntensors(); ++i) {
    const Tensor& tensor = iterator.tensor(i);
    if (!tensor.is_cpu() || tensor.dim() > 0) {
      call.input(operand_view(iterator, i));
      continue;
    }
    if (in_float8) settle_pinned(tensor, -1);
    call.input(in_float8 ? host_number(tensor.to(type).to(at::kFloat))
                         : expression.as_input(dtype, host_number(tensor)));
  }
  return call;
}

void run_pointwise(const at::TensorIteratorBase& iterator, const ops::Expression& expression,
                   c10::ArrayRef<at::Scalar> scalars) {
  ops::Pointwise call = pointwise_call(iterator, expression);
  for (const at::Scalar& number : scalars) call.scalar(scalar_of(number));
  call.run(stream_of(iterator.tensor(0)));
}

void run_with_numbers(const at::TensorIteratorBase& iterator, const ops::Expression& expression,
                      c10::ArrayRef<at::Scalar> numbers) {
  const auto fitted = expression.numbers == ops::Numbers::rounded ? held_by : computed_in;
  ops::Pointwise call = pointwise_call(iterator, expression);
  for (const at::Scalar& number : numbers) call.scalar(scalar_of(fitted(iterator.common_dtype(), number)));
  call.run(stream_of(iterator.tensor(0)));
}

std::map<std::string, std::string>& expressions_by_operator() {
  static auto& names = *new std::map<std::string, std::string>;
  return names;
}

}  // namespace rekindle::adapter
