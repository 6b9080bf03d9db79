// The operator behind rekindle.kernel. It has no state, so that torch.compile can trace it.
#include <torch/library.h>

#include <iterator>

#include "ops/user/user_kernel.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

// For contiguous tensors.
bool share_memory(const View& a, const View& b) {
  const auto end = [](const View& view) { return view.address + view.count() * size_of(view.dtype); };
  return a.address < end(b) && b.address < end(a);
}

// `names` has a word for each output, input, integer and real, in that order.
void run_user_kernel(at::TensorList outputs, at::TensorList inputs, c10::IntArrayRef integers,
                     c10::ArrayRef<double> reals, int64_t threads, const std::string& names, std::string name,
                     std::string functions, std::string source, int64_t group_size) {
  std::istringstream words(names);
  const auto next_name = [&] { return *std::istream_iterator<std::string>(words); };
  ops::UserKernel::Arguments arguments;
  const auto is_written = [&](const View& view) {
    return std::any_of(arguments.outputs.begin(), arguments.outputs.end(),
                       [&](const auto& output) { return share_memory(output.second, view); });
  };
  TORCH_CHECK_VALUE(!outputs.empty(), name, " has no output");
  for (const Tensor& output : outputs) {
    const std::string called = next_name();
    TORCH_CHECK_VALUE(output.is_contiguous(), name, ": the output ", called, " must be contiguous");
    TORCH_CHECK_VALUE(!is_written(view_of(output)), name, ": the output ", called,
                      " shares memory with another");
    arguments.outputs.emplace_back(called, view_of(output));
  }
  std::vector<Tensor> read;
  for (const Tensor& input : inputs) {
    read.push_back(input.contiguous());
    if (is_written(view_of(read.back()))) read.back() = read.back().clone();
    arguments.inputs.emplace_back(next_name(), view_of(read.back()));
  }
  for (const int64_t number : integers) arguments.integers.emplace_back(next_name(), number);
  for (const double number : reals) arguments.reals.emplace_back(next_name(), number);
  const ops::UserKernel kernel{std::move(name), std::move(functions), std::move(source),
                               static_cast<int>(std::clamp<int64_t>(group_size, 0, INT32_MAX))};
  kernel.run(stream_of(outputs[0]), arguments, threads);
  for (const Tensor& output : outputs) {
    if (!output.is_inference()) output.unsafeGetTensorImpl()->bump_version();
  }
}

void trace_user_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  torch::jit::drop(*stack, op.schema().arguments().size());
}

TORCH_LIBRARY_FRAGMENT(rekindle, m) {
  m.def(
      "run_kernel(Tensor(a!)[] outputs, Tensor[] inputs, SymInt[] integers, float[] reals, SymInt threads, "
      "str names, "
      "str name, str functions, str source, int group_size) -> ()");
  m.impl("run_kernel",
         torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, TORCH_FN(run_user_kernel)));
  m.impl("run_kernel", torch::dispatch(c10::DispatchKey::Meta,
                                       torch::CppFunction::makeFromBoxedFunction<&trace_user_kernel>()));
}

}  // namespace
}  // namespace rekindle::adapter
