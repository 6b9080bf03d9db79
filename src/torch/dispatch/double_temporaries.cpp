// Some of torch's composite operators keep tolerances or ranks in float64, whatever their input is. On a
// device without float64 those become float32, as torch makes them for Apple's GPUs.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <set>

#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

using c10::DispatchKey;
using torch::CppFunction;

auto narrowing_scope() {
  return c10::make_scope_exit(
      [before = std::exchange(may_narrow_doubles, true)] { may_narrow_doubles = before; });
}

void redispatch_narrowing(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const auto scope = narrowing_scope();
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect),
                     stack);
}

void decompose_narrowing(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto scope = narrowing_scope();
  op.callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, *stack);
}

std::vector<c10::OperatorName> with_double_temporaries() {
  const std::set<std::string> names{"aten::linalg_matrix_rank", "aten::linalg_pinv", "aten::nanquantile",
                                    "aten::quantile"};
  std::vector<c10::OperatorName> found;
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (names.count(name.name) != 0) found.push_back(name);
  }
  return found;
}

// Under our backend's own key, a kernel would keep export from decomposing the operator.
TORCH_LIBRARY_IMPL(aten, BackendSelect, m) {
  for (const c10::OperatorName& name : with_double_temporaries())
    m.impl(c10::toString(name).c_str(), CppFunction::makeFromBoxedFunction<&redispatch_narrowing>());
}

// Outside inference mode, an operator with no derivative of its own is decomposed before that key.
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, m) {
  for (const c10::OperatorName& name : with_double_temporaries()) {
    if (c10::Dispatcher::singleton().findOp(name)->hasKernelForDispatchKey(
            DispatchKey::CompositeImplicitAutograd))
      m.impl(c10::toString(name).c_str(), CppFunction::makeFromBoxedFunction<&decompose_narrowing>());
  }
}

}  // namespace
}  // namespace rekindle::adapter
