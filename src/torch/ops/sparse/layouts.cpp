// Sparse tensors are containers of dense ones, so most of torch's own kernels for them run on any device. The
// other files of this folder have those that do not. What is left is refused.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <iterator>
#include <set>

#include "torch/device/current.h"
#include "torch/device/versions.h"
#include "torch/ops/sparse/entries.h"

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

// Torch would gather compressed elements into blocks on the host. Undefined for every other call.
Tensor gathered_into_blocks(const c10::OperatorName& op, c10::ArrayRef<c10::IValue> arguments) {
  const bool names_layout =
      op.name == "aten::_to_sparse" && op.overload_name.empty() && !arguments[1].isNone();
  const c10::Layout target = names_layout                        ? arguments[1].toLayout()
                             : op.name == "aten::_to_sparse_bsr" ? c10::kSparseBsr
                             : op.name == "aten::_to_sparse_bsc" ? c10::kSparseBsc
                                                                 : c10::kStrided;
  if (target != c10::kSparseBsr && target != c10::kSparseBsc) return {};
  const Tensor& source = arguments[0].toTensor();
  const c10::IValue& given = arguments[names_layout ? 2 : 1];
  if ((source.layout() != c10::kSparseCsr && source.layout() != c10::kSparseCsc) || given.isNone()) return {};
  const std::vector<int64_t> block = given.toIntVector();
  TORCH_CHECK(source.dim() - source.dense_dim() == 2, "A batch in the layout ", source.layout(),
              " cannot be converted to ", target);
  TORCH_CHECK(block.size() == 2 && block[0] > 0 && block[1] > 0 && source.size(0) % block[0] == 0 &&
                  source.size(1) % block[1] == 0,
              "tensor sparse size ", source.sizes().slice(0, 2), " must be divisible by given blocksize ",
              c10::IntArrayRef(block));
  return in_blocks(Entries(source), target, block, compressed_parts(source).first.scalar_type());
}

template <DispatchKey CpuKey>
void run_torchs_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  // A new sparse tensor takes the current device.
  const c10::OptionalDeviceGuard guard(gpu_among(arguments));
  Tensor blocks = gathered_into_blocks(op.operator_name(), arguments);
  if (!blocks.defined()) return op.redispatchBoxed(c10::DispatchKeySet(CpuKey), stack);
  torch::jit::drop(*stack, arguments.size());
  stack->emplace_back(std::move(blocks));
}

void refuse_sparse(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // Torch 2.2 keeps its loops over the tensors of a list under the CPU's key.
  if (op.operator_name().name.rfind("aten::_foreach_", 0) == 0)
    return op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
  TORCH_CHECK_NOT_IMPLEMENTED(false, "Rekindle has no ", op.operator_name(),
                              " for this sparse layout. Convert it, as with to_sparse() or to_dense().");
}

CppFunction sparse_refusal() { return CppFunction::makeFromBoxedFunction<&refuse_sparse>(); }

// The operators whose kernels torch shares between the CPU and CUDA, for the layouts where it has one. A name
// stands for all overloads, and for the in-place form.
bool calls_only_operators(const std::string& qualified) {
  static const std::set<std::string> names = [] {
    std::istringstream words(
        "_coalesced _conj_physical _dimI _dimV _indices _nnz _sparse_broadcast_to "
        "_sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors _to_sparse _values abs add "
        "angle any asin asinh atan atanh cat ccol_indices ceil clone col_indices conj_physical copy "
        "copy_sparse_to_sparse crow_indices deg2rad dense_dim div empty empty_like erf erfinv expm1 fill "
        "floor floor_divide frac indices is_coalesced is_pinned isinf isnan isneginf isposinf "
        "linalg_vector_norm log1p mul mv nan_to_num narrow_copy native_norm neg norm normal permute pow "
        "rad2deg relu resize resize_as_sparse round row_indices select select_copy sgn sign signbit sin "
        "sinh sparse_dim sparse_resize sparse_resize_and_clear sqrt sub sum tan tanh threshold_backward "
        "trunc unsqueeze values view_as_complex view_as_real zero zeros");
    return std::set<std::string>(std::istream_iterator<std::string>(words), {});
  }();
  const size_t start = qualified.find("::") + 2;
  return names.count(qualified.substr(start, qualified.find_last_not_of('_') + 1 - start)) != 0;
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

template <DispatchKey CpuKey>
void serve_sparse(torch::Library& library, DispatchKey own_key, SparseKey key) {
  for (const auto serve : {serve_conversions, serve_arithmetic, serve_reductions, serve_products})
    serve(library, key);
  serve_compression<CpuKey>(library);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (name.name.rfind("aten::", 0) != 0 || !op->hasKernelForDispatchKey(CpuKey) ||
        op->hasKernelForDispatchKey(own_key))
      continue;
    if (calls_only_operators(name.name)) {
      library.impl(c10::toString(name).c_str(),
                   CppFunction::makeFromBoxedFunction<&run_torchs_kernel<CpuKey>>());
    } else if (op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
               op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutogradNonFunctional)) {
      // Its kernel for dense tensors would come before the fallback.
      library.impl(c10::toString(name).c_str(), sparse_refusal());
    }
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
  serve_sparse<DispatchKey::SparseCPU>(m, DispatchKey::SparsePrivateUse1, SparseKey::coordinates);
}

#if REKINDLE_TORCH_SINCE(2, 3)
TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, m) { m.fallback(sparse_refusal()); }

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, m) {
#if REKINDLE_TORCH_SINCE(2, 7)
  serve_sparse<DispatchKey::SparseCsrCPU>(m, DispatchKey::SparseCsrPrivateUse1, SparseKey::compressed);
#else
  refuse_compressed_constructors(m);
  for (const char* name : {"_to_copy", "empty.memory_format"})
    m.impl(name, CppFunction::makeFromBoxedFunction<&refuse_compressed>());
#endif
}
#endif

}  // namespace
}  // namespace rekindle::adapter
