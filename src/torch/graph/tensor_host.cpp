#include "torch/graph/tensor_host.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/empty_strided.h>

namespace rekindle::adapter {
namespace {

// Without the dispatcher's cost. The view's address counts from the base's first element.
Tensor view_into(const Tensor& base, const View& view) {
  Tensor result = at::detail::make_tensor<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(base.storage()), base.key_set(), base.dtype());
  const int64_t offset = base.storage_offset() + static_cast<int64_t>(view.address) / size_of(view.dtype);
  result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes_of(view.sizes), sizes_of(view.strides), offset);
  return result;
}

}  // namespace

TensorHost::TensorHost(const CompiledGraph& compiled, const graph::Program& program,
                       const std::vector<at::Scalar>& numbers)
    : compiled_(compiled), program_(program), numbers_(numbers), buffers_(program.views.size()) {
  addresses.resize(buffers_.size());
}

void TensorHost::hold(int buffer, Tensor tensor) {
  if (tensor.defined() && tensor.device().type() == gpu_type && compiled_.needs_traced_layout(buffer))
    addresses[buffer] = raw_view_of(tensor, program_.views[buffer].dtype).address;
  buffers_[buffer] = std::move(tensor);
}

// Raises where a copy could not mend the difference.
bool TensorHost::has_traced_layout(int buffer, const Tensor& tensor) const {
  const View& traced = program_.views[buffer];
  TORCH_CHECK(tensor.defined(), "a tensor of shape ", traced.sizes, " was traced, but there is none");
  TORCH_CHECK(tensor.sizes() == sizes_of(traced.sizes) && dtype_of(tensor) == traced.dtype,
              "a tensor was traced as ", traced.dtype, " of shape ", traced.sizes, ", but is ",
              dtype_of(tensor), " of shape ", tensor.sizes());
  for (int d = 0; d < traced.rank() && tensor.numel() > 0; ++d) {
    if (traced.sizes[d] > 1 && tensor.stride(d) != traced.strides[d]) return false;
  }
  return !tensor.is_conj() && !tensor.is_neg() && !tensor._is_zerotensor();
}

void TensorHost::adopt(int buffer, Tensor tensor) {
  if (!compiled_.needs_traced_layout(buffer) || has_traced_layout(buffer, tensor))
    return hold(buffer, std::move(tensor));
  const View& traced = program_.views[buffer];
  const Tensor copy = at::empty_strided(sizes_of(traced.sizes), sizes_of(traced.strides), tensor.options());
  copy.copy_(tensor);
  hold(buffer, copy);
}

void TensorHost::adopt_input(int buffer, Tensor tensor) {
  if (compiled_.needs_traced_layout(buffer) && !has_traced_layout(buffer, tensor)) {
    for (const graph::Node& node : program_.nodes) {
      TORCH_CHECK(node.outputs.size() != 1 || program_.buffer_of(node.outputs[0]) != buffer, node.name,
                  " of a compiled graph overwrites a tensor that has the strides ", tensor.strides(),
                  ", but was traced with ", program_.views[buffer].strides);
    }
  }
  adopt(buffer, std::move(tensor));
}

Tensor TensorHost::tensor_of(int value) const {
  const int buffer = program_.buffer_of(value);
  return buffer == value ? buffers_[buffer] : view_into(buffers_[buffer], program_.views[value]);
}

void TensorHost::allocate(const graph::Step::Allocation& allocation) {
  const View& view = program_.views[allocation.buffer];
  if (allocation.donor >= 0) {
    const Tensor& donor = buffers_[allocation.donor];
    const bool is_whole = static_cast<int64_t>(donor.storage().nbytes()) == view.span() * size_of(view.dtype);
    if (is_whole && donor.use_count() == 1 && donor.storage().use_count() == 1)
      return hold(allocation.buffer, view_into(donor, view));
  }
  const auto options = c10::TensorOptions(compiled_.device).dtype(scalar_type_of(view.dtype));
  hold(allocation.buffer, new_tensor(sizes_of(view.sizes), options, sizes_of(view.strides)));
}

c10::IValue TensorHost::value_of(const Argument& argument) const {
  if (const auto* value = std::get_if<Argument::Value>(&argument.content)) return tensor_of(value->index);
  if (const auto* list = std::get_if<Argument::List>(&argument.content)) {
    c10::impl::GenericList items(list->element);
    for (const Argument& item : list->items) items.push_back(value_of(item));
    return items;
  }
  const auto* parameter = std::get_if<graph::Parameter>(&argument.content);
  if (parameter == nullptr) return std::get<c10::IValue>(argument.content);
  const at::Scalar& number = numbers_.at(parameter->index);
  if (argument.kind == c10::TypeKind::TensorType) return at::native::wrapped_scalar_tensor(number);
  return argument.kind == c10::TypeKind::FloatType ? c10::IValue(number.toDouble()) : c10::IValue(number);
}

void TensorHost::call(int operation) {
  const OpaqueCall& call = compiled_.calls.at(operation);
  torch::jit::Stack stack, results;
  for (const Argument& argument : call.arguments) stack.push_back(value_of(argument));
  call.op.callBoxed(stack);
  for (c10::IValue& result : stack) {
    if (result.isList()) {
      results.insert(results.end(), result.toListRef().begin(), result.toListRef().end());
    } else {
      results.push_back(std::move(result));
    }
  }
  TORCH_CHECK(results.size() == call.results.size(), "the operator gave ", results.size(),
              " results, but was traced with ", call.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (call.results[i] >= 0)
      adopt(call.results[i], results[i].isNone() ? Tensor() : std::move(results[i]).toTensor());
  }
}

}  // namespace rekindle::adapter
