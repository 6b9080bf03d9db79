// A tensor while a model is being traced.
#pragma once

#include "onnx/trace/number.h"
#include "runtime/tensor_type.h"

namespace rekindle::onnx {

using Shape = Numbers;

// Contiguous, on the host.
struct Constant {
  TensorType type;
  std::string bytes;
};

class Tensor {
 public:
  struct State {
    State(Dtype element, Shape sizes) : dtype(element), shape(std::move(sizes)) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    const Dtype dtype;
    const Shape shape;
    std::optional<Numbers> elements;  // if the host knows them
    std::shared_ptr<const Constant> constant;
    std::shared_ptr<State> unrounded;  // of a half: the float32 that it stands for
    bool is_bare_number = false;       // it takes the dtype of the tensors beside it
    int slot = -1;                     // where it lies on the device between sections
    int section = -1, value = -1;      // its place in the network that is being built
  };

  Tensor() = default;  // an absent one
  Tensor(const Number& number);
  Tensor(int number) : Tensor(Number(number)) {}
  Tensor(int64_t number) : Tensor(Number(number)) {}
  Tensor(double number) : Tensor(Number(number)) {}
  Tensor(Dtype dtype, Shape shape) : state_(std::make_shared<State>(dtype, std::move(shape))) {}
  // The dtype is one that `is_host_dtype` accepts.
  Tensor(Dtype dtype, Shape shape, Numbers elements);
  explicit Tensor(std::shared_ptr<const Constant> constant);

  explicit operator bool() const { return state_ != nullptr; }
  Dtype dtype() const { return state().dtype; }
  const Shape& shape() const { return state().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  // Raises if there is no such axis. A negative one counts from the end.
  int axis(int64_t given) const;
  const Number& size(int64_t given_axis) const { return shape()[axis(given_axis)]; }
  // The sizes of the axes from `first` up to `end`.
  Shape sizes(int first, int end) const;
  Number count() const { return product(shape()); }
  TensorType type_now() const { return {dtype(), sizes_now(shape())}; }
  // Its one element, if the host knows that.
  std::optional<Number> number() const;

  // The float32 that a half was rounded from, or else itself.
  Tensor unrounded() const;
  void set_unrounded(const Tensor& wide) const { state().unrounded = wide.state_; }

  State& state() const;
  std::weak_ptr<State> watch() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};
using Tensors = std::vector<Tensor>;

}  // namespace rekindle::onnx
