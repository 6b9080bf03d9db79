// Sparse tensors are containers of dense ones, so torch's own kernels make, copy and convert them on any
// device. All other operators that meet one are refused.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <set>

#include "torch/device/current.h"
#include "torch/device/versions.h"
#include "torch/dispatch/fallback.h"
#include "torch/ops/sparse/refusal.h"

namespace rekindle::adapter {
namespace {

using c10::DispatchKey;
using torch::CppFunction;

// A device that the arguments name, or else that of their first tensor.
std::optional<c10::Device> gpu_among(c10::ArrayRef<c10::IValue> arguments) {
  std::optional<c10::Device> found;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().type() == gpu_type) return argument.toDevice();
    if (!found && argument.isTensor() && argument.toTensor().is_privateuseone())
      found = argument.toTensor().device();
  }
  return found;
}

// Torch gathers compressed elements into blocks on the host, whatever their device.
bool makes_blocks_on_host(const c10::OperatorName& op, c10::ArrayRef<c10::IValue> arguments) {
  const auto has_blocks = [](c10::Layout layout) {
    return layout == c10::kSparseBsr || layout == c10::kSparseBsc;
  };
  if (op.name == "aten::_to_sparse" && op.overload_name.empty()) {
    if (arguments[1].isNone() || !has_blocks(arguments[1].toLayout())) return false;
  } else if (op.name != "aten::_to_sparse_bsr" && op.name != "aten::_to_sparse_bsc") {
    return false;
  }
  const c10::Layout source = arguments[0].toTensor().layout();
  return source == c10::kSparseCsr || source == c10::kSparseCsc;
}

template <DispatchKey CpuKey>
void run_torchs_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  // A new sparse tensor takes the current device.
  const c10::OptionalDeviceGuard guard(gpu_among(arguments));
  if (makes_blocks_on_host(op.operator_name(), arguments)) count_fallback(op.operator_name());
  op.redispatchBoxed(c10::DispatchKeySet(CpuKey), stack);
}

void refuse_sparse(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  refuse_to_compute(c10::str(op.operator_name()));
}

CppFunction sparse_refusal() { return CppFunction::makeFromBoxedFunction<&refuse_sparse>(); }

// `names` stand for all their overloads that have a kernel under that key of the CPU.
template <DispatchKey CpuKey>
void serve_sparse(torch::Library& library, const std::set<std::string>& names) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  const std::string prefix = "aten::";
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (name.name.rfind(prefix, 0) != 0 || !op->hasKernelForDispatchKey(CpuKey)) continue;
    if (names.count(name.name.substr(prefix.size())) != 0) {
      library.impl(c10::toString(name).c_str(),
                   CppFunction::makeFromBoxedFunction<&run_torchs_kernel<CpuKey>>());
    } else if (op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
               op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutogradNonFunctional)) {
      // Its kernel for dense tensors would come before the fallback.
      library.impl(c10::toString(name).c_str(), sparse_refusal());
    }
  }
}

std::set<std::string> for_every_layout_and(std::set<std::string> names) {
  names.insert({"empty", "empty_like", "zero_", "clone", "copy_", "resize_as_sparse_", "is_pinned",
                "sparse_dim", "dense_dim", "_nnz", "values", "_to_sparse"});
  return names;
}

#if !REKINDLE_TORCH_SINCE(2, 7)
void refuse_compressed(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(false,
                              "This release of torch has no compressed sparse layouts for Rekindle, as ",
                              op.operator_name(), " needs. Use torch.sparse_coo, or torch 2.7 or later.");
}

// Torch's own kernels for these would put a compressed tensor together from dense parts on any device.
void refuse_compressed_constructors(torch::Library& library) {
  for (const char* name :
       {"_sparse_compressed_tensor_unsafe", "_sparse_compressed_tensor_with_dims",
        "sparse_compressed_tensor.comp_plain_value", "sparse_compressed_tensor.comp_plain_value_size"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<&refuse_compressed>());
  }
}
#endif

template <DispatchKey CpuKey>
void serve_compression(torch::Library& library) {
  for (const char* name : {"_to_sparse_csr", "_to_sparse_csc", "_to_sparse_bsr", "_to_sparse_bsc"}) {
#if REKINDLE_TORCH_SINCE(2, 7)
    library.impl(name, CppFunction::makeFromBoxedFunction<&run_torchs_kernel<CpuKey>>());
#else
    library.impl(name, CppFunction::makeFromBoxedFunction<&refuse_compressed>());
#endif
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  for (const char* name : {"_to_sparse", "_to_sparse.sparse_dim"})
    m.impl(name, CppFunction::makeFromBoxedFunction<&run_torchs_kernel<DispatchKey::CPU>>());
  serve_compression<DispatchKey::CPU>(m);
#if !REKINDLE_TORCH_SINCE(2, 7)
  refuse_compressed_constructors(m);
#endif
}

TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, m) { m.fallback(sparse_refusal()); }

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, m) {
  serve_sparse<DispatchKey::SparseCPU>(
      m, for_every_layout_and({"_sparse_coo_tensor_with_dims", "_sparse_coo_tensor_with_dims_and_tensors",
                               "zeros", "copy_sparse_to_sparse_", "sparse_resize_",
                               "sparse_resize_and_clear_", "_dimI", "_dimV", "is_coalesced", "_coalesced_",
                               "indices", "_indices", "_values"}));
  serve_compression<DispatchKey::SparseCPU>(m);
}

#if REKINDLE_TORCH_SINCE(2, 3)
TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, m) { m.fallback(sparse_refusal()); }

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, m) {
#if REKINDLE_TORCH_SINCE(2, 7)
  serve_sparse<DispatchKey::SparseCsrCPU>(
      m, for_every_layout_and({"crow_indices", "col_indices", "ccol_indices", "row_indices", "_to_dense"}));
  serve_compression<DispatchKey::SparseCsrCPU>(m);
#else
  refuse_compressed_constructors(m);
  for (const char* name : {"_to_copy", "empty.memory_format"})
    m.impl(name, CppFunction::makeFromBoxedFunction<&refuse_compressed>());
#endif
}
#endif

}  // namespace
}  // namespace rekindle::adapter
