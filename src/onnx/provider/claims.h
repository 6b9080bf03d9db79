// Which of a graph's nodes the provider takes.
#pragma once

#include <functional>

#include "onnx/description.h"

namespace rekindle::onnx {

struct Claims {
  using Reasons = std::vector<std::string>;

  // `objections` gives those to the node at a place, or nothing if it is a partition of ours.
  Claims(const Graph& graph, const std::function<std::optional<Reasons>(size_t)>& objections);

  // Leaves all nodes to the CPU.
  void give_up(const std::string& reason);

  // The nodes' places. No path leaves a group and comes back to it.
  std::vector<std::vector<size_t>> groups;
  // How many nodes are left for each reason.
  std::map<std::string, int> left;
  int left_count = 0;
};

// With those in subgraphs.
int count_nodes(const Graph& graph);

}  // namespace rekindle::onnx
