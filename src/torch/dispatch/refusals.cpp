// Quantized and strided nested tensors. Without these, torch reports a missing kernel and lists every
// dispatch key.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace rekindle::adapter {
namespace {

void refuse_quantized(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(false, "Rekindle has no quantized tensors, which ", op.operator_name(),
                              " needs. Keep them on the CPU.");
}

torch::CppFunction refusal() { return torch::CppFunction::makeFromBoxedFunction<&refuse_quantized>(); }

TORCH_LIBRARY_IMPL(_, QuantizedPrivateUse1, m) { m.fallback(refusal()); }

void refuse_nested(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      false, "Rekindle has no ", op.operator_name(),
      " for nested tensors of the strided layout. Make them with layout=torch.jagged.");
}

TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<&refuse_nested>());
}

// These take dense tensors, so they would otherwise be offered to the CPU fallback.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  for (const char* name :
       {"quantize_per_tensor", "quantize_per_tensor.tensor_qparams", "quantize_per_tensor_dynamic",
        "quantize_per_channel", "_make_per_tensor_quantized_tensor", "_make_per_channel_quantized_tensor"}) {
    m.impl(name, refusal());
  }
}

}  // namespace
}  // namespace rekindle::adapter
