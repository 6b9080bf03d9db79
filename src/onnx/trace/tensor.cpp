#include "onnx/trace/tensor.h"

#include "onnx/trace/host_values.h"
#include "onnx/trace/trace.h"

namespace rekindle::onnx {

Tensor::State::~State() {
  if (slot >= 0) Trace::current().release(slot);
}

Tensor::Tensor(const Number& number) : Tensor(number.is_integer() ? Dtype::i64 : Dtype::f64, {}, {number}) {
  state_->is_bare_number = true;
}

Tensor::Tensor(Dtype dtype, Shape shape, Numbers elements) : Tensor(dtype, std::move(shape)) {
  state_->elements = std::move(elements);
}

Tensor::Tensor(std::shared_ptr<const Constant> constant)
    : Tensor(constant->type.dtype, Shape(constant->type.sizes.begin(), constant->type.sizes.end())) {
  if (rekindle::product(constant->type.sizes) <= most_host_elements)
    state_->elements = decode(dtype(), constant->bytes);
  state_->constant = std::move(constant);
}

Tensor::State& Tensor::state() const {
  require(state_ != nullptr, "an input is missing");
  return *state_;
}

Tensor Tensor::unrounded() const {
  Tensor wide = *this;
  if (state().unrounded) wide.state_ = state().unrounded;
  return wide;
}

int Tensor::axis(int64_t given) const {
  if (given < -rank() || given >= rank())
    fail(ErrorKind::value, "a tensor of shape ", sizes_now(shape()), " has no axis ", given);
  return static_cast<int>(given < 0 ? given + rank() : given);
}

Shape Tensor::sizes(int first, int end) const {
  if (first < 0 || first > end || end > rank())
    fail(ErrorKind::value, "a tensor of shape ", sizes_now(shape()), " has too few dimensions");
  return {shape().begin() + first, shape().begin() + end};
}

std::optional<Number> Tensor::number() const {
  const std::optional<Numbers>& elements = state().elements;
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

}  // namespace rekindle::onnx
