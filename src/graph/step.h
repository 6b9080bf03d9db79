#pragma once

#include "graph/fusion/group.h"

namespace rekindle::graph {

// A node, a fused group, or a product or convolution with a group as its epilogue.
struct Step {
  int node = -1;
  std::optional<Group> group;
  int sums = -1;  // with both: the buffer that the node writes and the group reads

  // Buffers, without repeats. What the group takes from its node is not among the reads.
  std::vector<int> reads, writes;
  void list_buffers(const Program& program);

  // The memory plan. A new buffer may take over the memory of a `donor` that this step is the last to read.
  struct Allocation {
    int buffer, donor;
  };
  std::vector<Allocation> allocations;
  std::vector<int> releases;
};

// The names of the nodes that the step does.
std::string describe(const Program& program, const Step& step);

// The passes, in their order.
Program in_pieces_that_fuse(Program program);
std::vector<Step> fuse(const Program& program);
void plan_memory(const Program& program, std::vector<Step>& steps);

}  // namespace rekindle::graph
