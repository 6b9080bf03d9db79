// The host's side of operands.kernel.
#pragma once

#include "ops/attention/attention.h"

namespace rekindle::ops {

// Whether four neighbours of the last dimension come in one access.
bool has_quads(const View& view);

// Declares tensors with their strides, and at the end whether all of them can be accessed in quads.
class AttentionOperands {
 public:
  explicit AttentionOperands(Launch& launch) : launch_(launch.type("T", Dtype::f32)) {}

  AttentionOperands& input(const char* name, const char* strides_name, const View& view);
  // The view may have a first dimension of splits.
  AttentionOperands& output(const char* name, const char* strides_name, const View& view);
  // Its sizes, its scale and whether it is causal.
  AttentionOperands& shape_of(const Attention& job);
  // Those, and its queries, keys, values, mask and dropout.
  AttentionOperands& inputs_of(const Attention& job);
  Launch& finish() { return launch_.define("QUADS", quads_); }

 private:
  void declare_strides(const char* name, const View& view);

  Launch& launch_;
  bool quads_ = true;
};

// Checks the tensors that the forward pass writes and the backward pass reads.
void check_attention_results(const Attention& job, const View& output, const View& logsumexp);

}  // namespace rekindle::ops
