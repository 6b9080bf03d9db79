// In evaluation mode, nn.TransformerEncoder turns a batch with a padding mask into a nested tensor. These are
// the operators that it then needs. Nested tensors have no others on this device.
#include <ATen/NestedTensorImpl.h>
#include <ATen/ops/arange.h>

#include "torch/ops/padded_sequences.generated.h"

namespace rekindle::adapter {
namespace {

// Whether each place of a padded batch is past the end of its sequence.
Tensor padding_mask(const Tensor& lengths, int64_t longest) {
  return at::arange(longest, lengths.options()).ge(lengths.unsqueeze(1));
}

// Shares the memory of a contiguous batch. As all sizes of nested tensors, the lengths are on the host.
Tensor nested(const Tensor& padded, const Tensor& lengths) {
  const int64_t batch = padded.size(0), features = padded.size(2);
  const Tensor sizes = lengths.new_full({batch, 2}, features), strides = sizes.clone();
  sizes.select(1, 0).copy_(lengths);
  strides.select(1, 1).fill_(1);
  const Tensor offsets = at::arange(batch, lengths.options()).mul_(padded.size(1) * features);
  return at::detail::make_tensor<at::native::NestedTensorImpl>(padded.view({-1}), sizes, strides, offsets);
}

Tensor to_padded(const Tensor& self, double padding, at::OptionalIntArrayRef output_size) {
  const auto* parts = at::native::get_nested_tensor_impl(self);
  const Tensor &sizes = parts->get_nested_sizes(), memory = parts->get_unsafe_storage_as_tensor();
  const auto row = [](const Tensor& table, int64_t i) {
    return c10::IntArrayRef(table.const_data_ptr<int64_t>() + i * table.size(1), table.size(1));
  };
  Dims shape = dims_of(row(sizes.amax(0, true), 0));
  shape.insert(0, sizes.size(0));
  if (output_size) {
    TORCH_CHECK(
        std::equal(shape.begin(), shape.end(), output_size->begin(), output_size->end(), std::less_equal()),
        "to_padded_tensor: the output size ", *output_size, " does not hold ", shape);
    shape = dims_of(*output_size);
  }
  Tensor padded = memory.new_full(sizes_of(shape), padding);
  for (int64_t i = 0; i < sizes.size(0); ++i) {
    const Tensor part = memory.as_strided(row(sizes, i), row(parts->get_nested_strides(), i),
                                          parts->get_storage_offsets().const_data_ptr<int64_t>()[i]);
    padded.as_strided(part.sizes(), padded.strides().slice(1), i * padded.stride(0)).copy_(part);
  }
  return padded;
}

// The dense operator, with the padding masked. The source is its first argument, and the mask and its type
// the last.
void encode(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto arguments = stack->end() - static_cast<int64_t>(op.schema().arguments().size());
  TORCH_CHECK(stack->end()[-2].isNone(), "NestedTensor with mask is not supported yet");
  const Tensor source = arguments[0].toTensor(), padded = to_padded(source, 0, std::nullopt);
  const Tensor lengths = at::native::get_nested_tensor_impl(source)->get_nested_sizes().select(1, 0);
  arguments[0] = padded;
  stack->end()[-2] = padding_mask(lengths, padded.size(1)).to(padded.device());
  stack->end()[-1] = 1;
  op.callBoxed(stack);
  stack->back() = nested(stack->back().toTensor().contiguous(), lengths);
}

TORCH_LIBRARY_IMPL(aten, NestedTensorPrivateUse1, m) {
  m.impl("to_padded_tensor", TORCH_FN(to_padded));
  m.impl("_transformer_encoder_layer_fwd", torch::CppFunction::makeFromBoxedFunction<&encode>());
}

void check_mask(const Tensor& padded, const Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "Expected mask to be of ScalarType Bool, but got ",
              mask.scalar_type(), " instead.");
  TORCH_CHECK(padded.dim() == 3 && mask.sizes() == padded.sizes().slice(0, 2),
              "Mask size should match input size");
}

OPERATOR(_nested_tensor_from_mask_left_aligned) {
  check_mask(t, mask);
  return padding_mask(mask.sum(1), mask.size(1)).ne(mask).all().item<bool>();
}

OPERATOR(_nested_tensor_from_mask) {
  check_mask(t, mask);
  TORCH_CHECK(!mask_check || kernel__nested_tensor_from_mask_left_aligned(t, mask),
              "Mask must be left-aligned without gaps");
  return nested(t.clone(at::MemoryFormat::Contiguous), mask.sum(1).cpu());
}

}  // namespace
}  // namespace rekindle::adapter
