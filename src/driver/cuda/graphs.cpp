#include "driver/cuda/graphs.h"

#include <algorithm>
#include <utility>

#include "base/recovery.h"

namespace rekindle::driver::cuda {

void KernelCall::assign(Kernel& kernel, Grid grid, const Arguments& arguments) {
  kernel_ = &static_cast<CudaKernel&>(kernel);
  grid_ = {static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), static_cast<unsigned>(grid.z)};
  pointers_.resize(arguments.buffer_count);
  std::transform(arguments.buffers, arguments.buffers + arguments.buffer_count, pointers_.begin(), pointer);
  const auto* bytes = static_cast<const char*>(arguments.parameters);
  parameters_.assign(bytes, bytes + arguments.parameter_bytes);
  if (parameters_.empty()) parameters_.resize(sizeof(int));  // the driver reads even an empty struct
}

KernelNode KernelCall::as_node(Slots& slots) {
  for (size_t i = 0; i < pointers_.size(); ++i) slots[i] = &pointers_[i];
  slots[pointers_.size()] = parameters_.data();
  return {kernel_->function, grid_, {kernel_->group_size, 1, 1}, 0, slots.data(), nullptr};
}

void KernelCall::launch(Context& context, StreamHandle stream) {
  Slots slots;
  const KernelNode node = as_node(slots);
  const Api& api = context.enter();
  REKINDLE_CUDA_CALL(api, cuLaunchKernel, node.function, grid_[0], grid_[1], grid_[2], node.group[0], 1, 1, 0,
                     stream, node.arguments, nullptr);
}

bool KernelCall::operator==(const KernelCall& other) const {
  return has_kernel_of(other) && grid_ == other.grid_ && pointers_ == other.pointers_ &&
         parameters_ == other.parameters_;
}

// A graph whose kernels run one after another.
class GraphBatch::Chain {
 public:
  Chain(Context& context, const KernelCall* calls, size_t count)
      : context_(context),
        graph_(context),
        executable_(context),
        calls_(calls, calls + count),
        nodes_(count) {
    REKINDLE_CUDA_IN_CONTEXT(cuGraphCreate, &graph_.handle, 0);
    for (size_t i = 0; i < count; ++i) {
      KernelCall::Slots slots;
      const KernelNode node = calls_[i].as_node(slots);
      REKINDLE_CUDA_IN_CONTEXT(cuGraphAddKernelNode, &nodes_[i], graph_.handle,
                               i > 0 ? &nodes_[i - 1] : nullptr, i > 0 ? 1 : 0, &node);
    }
    REKINDLE_CUDA_IN_CONTEXT(cuGraphInstantiate, &executable_.handle, graph_.handle, nullptr, nullptr, 0);
  }

  bool has_kernels_of(const KernelCall* calls, size_t count) const {
    return std::equal(calls_.begin(), calls_.end(), calls, calls + count,
                      [](const KernelCall& a, const KernelCall& b) { return a.has_kernel_of(b); });
  }

  // Launches that are already queued keep their old arguments.
  void update(const KernelCall* calls) {
    for (size_t i = 0; i < calls_.size(); ++i) {
      if (calls_[i] == calls[i]) continue;
      calls_[i] = calls[i];
      KernelCall::Slots slots;
      const KernelNode node = calls_[i].as_node(slots);
      REKINDLE_CUDA_IN_CONTEXT(cuGraphExecKernelNodeSetParams, executable_.handle, nodes_[i], &node);
    }
  }

  void launch(StreamHandle stream) { REKINDLE_CUDA_IN_CONTEXT(cuGraphLaunch, executable_.handle, stream); }

 private:
  Context& context_;
  Owned<GraphHandle, &Api::cuGraphDestroy> graph_;
  Owned<ExecutableHandle, &Api::cuGraphExecDestroy> executable_;
  std::vector<KernelCall> calls_;
  std::vector<NodeHandle> nodes_;
};

GraphBatch::GraphBatch(Context& context) : context_(context) {}
GraphBatch::~GraphBatch() = default;

void GraphBatch::begin(StreamHandle stream) {
  stream_ = stream;
  next_place_ = 0;
  launches_in_graphs_ = 0;
}

void GraphBatch::add(Kernel& kernel, Grid grid, const Arguments& arguments) {
  sender_ = arguments.sender;
  held_[held_count_++].assign(kernel, grid, arguments);
  if (held_count_ == held_.size()) submit();
}

void GraphBatch::submit() noexcept {
  constexpr size_t least_in_a_graph = 4;
  const size_t count = std::exchange(held_count_, 0);
  try {
    if (count >= least_in_a_graph && submit_as_graph(count)) return;
    for (size_t i = 0; i < count; ++i) held_[i].launch(context_, stream_);
  } catch (const std::exception& error) {
    sender_->report_lost_launch(error);
  }
}

bool GraphBatch::submit_as_graph(size_t count) {
  constexpr int most_attempts = 8;  // kernels that keep changing do not repay a graph
  if (next_place_ == places_.size()) places_.emplace_back();
  Place& place = places_[next_place_++];
  std::unique_ptr<Chain>& chain = place.chain;
  const bool fits = chain && chain->has_kernels_of(held_.data(), count);
  if (!fits && place.attempts == most_attempts) return false;
  const auto prepare = [&] {
    if (fits) return chain->update(held_.data());
    ++place.attempts;
    chain = std::make_unique<Chain>(context_, held_.data(), count);
  };
  // Nothing has run yet, and plain launches need no memory.
  if (!attempt({ErrorKind::out_of_memory, ErrorKind::refused}, prepare)) {
    chain.reset();
    return false;
  }
  chain->launch(stream_);
  launches_in_graphs_ += static_cast<int>(count);
  return true;
}

}  // namespace rekindle::driver::cuda
