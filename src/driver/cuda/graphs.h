// Submits a batch of launches as CUDA graphs. A graph is only a cache: each launch is compared with its node,
// and a node whose addresses or numbers have changed is updated. So a graph owns no memory.
#pragma once

#include <array>

#include "driver/cuda/handles.h"

namespace rekindle::driver::cuda {

// A launch with a copy of its arguments.
class KernelCall {
 public:
  using Slots = std::array<void*, max_launch_buffers + 1>;

  void assign(Kernel& kernel, Grid grid, const Arguments& arguments);
  // The result points into `slots` and into this call.
  KernelNode as_node(Slots& slots);
  void launch(Context& context, StreamHandle stream);

  bool has_kernel_of(const KernelCall& other) const { return kernel_ == other.kernel_; }
  bool operator==(const KernelCall& other) const;

 private:
  const CudaKernel* kernel_ = nullptr;
  std::array<unsigned, 3> grid_{};
  std::vector<Pointer> pointers_;
  std::vector<char> parameters_;
};

class GraphBatch final : public Batch {
 public:
  explicit GraphBatch(Context& context);
  ~GraphBatch() override;

  void begin(StreamHandle stream);
  void add(Kernel& kernel, Grid grid, const Arguments& arguments);
  // Hands the stream all that has been added. Any thread may call this, so a failure goes to the sender.
  void submit() noexcept;
  int launches_in_graphs() const { return launches_in_graphs_; }

 private:
  class Chain;
  struct Place {
    std::unique_ptr<Chain> chain;
    int attempts = 0;
  };

  bool submit_as_graph(size_t count);

  Context& context_;
  StreamHandle stream_ = nullptr;
  Sender* sender_ = nullptr;
  std::array<KernelCall, 64> held_;  // more would leave the device idle while they gather
  size_t held_count_ = 0;
  std::vector<Place> places_;  // of each graph of the batch, in order
  size_t next_place_ = 0;
  int launches_in_graphs_ = 0;
};

}  // namespace rekindle::driver::cuda
