// A graph, fused and ready to run with one set of parameters. It holds no memory of the device, so
// several threads can run it, outputs stay valid, and changed weights are seen.
#pragma once

#include <memory>

#include "graph/fused_kernel.h"
#include "graph/replay.h"
#include "graph/step.h"

namespace rekindle::graph {

// Owns the buffers of one run, and runs its opaque nodes.
class Host {
 public:
  virtual ~Host() = default;
  virtual Stream& stream() = 0;
  // Sets the buffer's address. It may give the donor's memory, if there is a donor and nothing shares that.
  virtual void allocate(const Step::Allocation& allocation) = 0;
  virtual void release(int buffer) = 0;
  // Sets the addresses of the node's outputs.
  virtual void call(int node) = 0;

  Addresses addresses;
  const Step* current = nullptr;  // for messages
};

class Plan {
 public:
  Plan(const Graph& graph, Parameters parameters);

  const Program& program() const { return program_; }
  const std::vector<Step>& steps() const { return steps_; }
  // Starts to compile the kernels of fused steps, products and convolutions in the background.
  void rehearse(Stream& stream) const;
  // The host must hold the inputs.
  void run(Host& host) const;
  // The steps, with the source of each fused one.
  std::string listing() const;

 private:
  struct Kernels {
    std::unique_ptr<FusedKernel> alone, as_epilogue;
  };

  void run_step(Stream& stream, const Addresses& addresses, const Step& step, const Kernels& kernels) const;

  Program program_;
  std::vector<Step> steps_;
  std::vector<Kernels> kernels_;
  mutable Replay replay_;
};

}  // namespace rekindle::graph
