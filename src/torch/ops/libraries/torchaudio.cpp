// The loop of torchaudio's lfilter. The dispatcher keeps it until torchaudio defines the operator, if it ever
// does.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "ops/recurrent/filter.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

// Boxed, because only some releases return the output.
void lfilter_loop(const c10::OperatorHandle& handle, torch::jit::Stack* stack) {
  Tensor input, flipped, output;
  torch::jit::pop(*stack, input, flipped, output);
  // The last coefficient is that of the output itself, which is one.
  ops::filter_with_feedback(stream_of(input), view_of(output), view_of(input),
                            view_of(flipped.slice(-1, 0, -1)));
  if (!handle.schema().returns().empty()) stack->emplace_back(output);
}

TORCH_LIBRARY_IMPL(torchaudio, PrivateUse1, library) {
  library.impl("_lfilter_core_loop", torch::CppFunction::makeFromBoxedFunction<&lfilter_loop>());
}

}  // namespace
}  // namespace rekindle::adapter
