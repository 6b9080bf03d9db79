// Each buffer lives from its first step to its last, and a pointwise group writes over an input that ends
// there.
#include "graph/step.h"

namespace rekindle::graph {
namespace {

// The buffer that the group reads only at the places where it writes `store`, and that nothing reads later.
int donor_for(const Program& program, const Step& step, int buffer) {
  if (step.node >= 0 || !step.group || step.group->reduces) return -1;
  const Access& store = step.group->store_to(buffer).access;
  const std::vector<Access> loads = step.group->loads();
  for (const int donor : step.releases) {
    const Access in_place{donor, store.dtype, store.offset, store.strides};
    const auto is_elsewhere = [&](const Access& load) { return load.buffer == donor && load != in_place; };
    const auto is_taken = [&](const Step::Allocation& earlier) { return earlier.donor == donor; };
    const View& view = program.views[donor];
    if (!program.is_external[donor] && view.dtype == store.dtype &&
        view.span() == program.views[buffer].span() &&
        std::binary_search(step.reads.begin(), step.reads.end(), donor) &&
        std::none_of(loads.begin(), loads.end(), is_elsewhere) &&
        std::none_of(step.allocations.begin(), step.allocations.end(), is_taken))
      return donor;
  }
  return -1;
}

}  // namespace

void plan_memory(const Program& program, std::vector<Step>& steps) {
  std::vector<bool> is_used_later(program.views.size()), exists(program.views.size());
  for (const int output : program.outputs) is_used_later[program.buffer_of(output)] = true;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const std::vector<int>* list : {&step->reads, &step->writes}) {
      for (const int buffer : *list) {
        if (!is_used_later[buffer]) step->releases.push_back(buffer);
        is_used_later[buffer] = true;
      }
    }
  }
  for (const int input : program.inputs) exists[input] = true;
  for (Step& step : steps) {
    if (step.node >= 0 && program.nodes[step.node].as<Node::Opaque>() != nullptr) continue;
    for (const int buffer : step.writes) {
      if (!exists[buffer]) step.allocations.push_back({buffer, donor_for(program, step, buffer)});
      exists[buffer] = true;
    }
  }
}

}  // namespace rekindle::graph
