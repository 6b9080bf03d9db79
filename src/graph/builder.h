// Builds a program, and chooses its strides. Every view is checked against its buffer.
#pragma once

#include "graph/program.h"
#include "runtime/tensor_type.h"

namespace rekindle::graph {

// A value of the program. Its address counts from its buffer's.
struct Tensor : View {
  int value;

  TensorType type() const { return {dtype, sizes}; }
};
using Tensors = std::vector<Tensor>;

// Dense strides, with the dimensions in the order that another tensor of that rank has in memory.
Dims strides_like(const Dims& sizes, const View& other);

class Builder {
 public:
  explicit Builder(bool within_limits) : has_limits(within_limits) {}

  void check_shape(const Dims& sizes) const;

  // The strides are dense, and contiguous unless given.
  Tensor buffer(const TensorType& type, const std::optional<Dims>& strides = std::nullopt);
  Tensor view(const Tensor& base, const View& view);
  // For a place that a framework vouches for.
  Tensor unchecked(int buffer, const View& view);
  const View& buffer_of(const Tensor& tensor) const { return program.views[program.buffer_of(tensor.value)]; }

  void node(const Tensors& outputs, std::vector<Operand> inputs, Node::Work work);
  void routine(const Tensors& outputs, const Tensors& inputs, Node::Routine launch);
  void product(const Tensor& output, const Tensors& inputs, Node::Product launch);
  // The nodes that `add` adds become the pieces of the one before them.
  void offer_pieces(const std::function<void()>& add);

  void copy_into(const Tensor& target, const Tensor& source);
  Tensor copy(const Tensor& tensor, const std::optional<Dims>& strides = std::nullopt);
  Tensor contiguous(const Tensor& tensor) { return tensor.is_contiguous() ? tensor : copy(tensor); }
  // A view if the strides allow one.
  Tensor reshaped(const Tensor& tensor, const Dims& sizes);

  const bool has_limits;
  Program program;
  std::string subject;  // names the nodes that are added
};

}  // namespace rekindle::graph
