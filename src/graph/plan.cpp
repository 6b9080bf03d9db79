#include "graph/plan.h"

#include <iostream>

#include "base/settings.h"
#include "graph/lowering.h"
#include "graph/run_node.h"
#include "runtime/rehearsal.h"

namespace rekindle::graph {

Plan::Plan(const Network& network, const Parameters& parameters)
    : program_(in_pieces_that_fuse(lower(network, parameters))), steps_(fuse(program_)) {
  plan_memory(program_, steps_);
  for (Step& step : steps_) {
    Kernels& kernels = kernels_.emplace_back();
    if (!step.group) continue;
    kernels.alone = std::make_unique<FusedKernel>(*step.group, step.sums);
    if (step.sums >= 0) kernels.as_epilogue = std::make_unique<FusedKernel>(*step.group, step.sums, true);
    step.group->code = {};  // a program may keep many plans
    step.group->stores = {};
  }
}

void Plan::announce(Stream& stream) const {
  if (settings().print_graphs) std::cerr << listing() << std::flush;
  if (!stream.device().info().compiles_in_parallel) return;
  const Scratch anywhere(stream, Dtype::u8, {1});
  const Addresses addresses(program_.views.size(), anywhere.address);
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (const int node = steps_[i].node; node >= 0 && program_.nodes[node].as<Node::Product>() == nullptr)
      continue;
    Rehearsal::attempt(Rehearsal::Need::later, [&] { run_step(stream, addresses, steps_[i], kernels_[i]); });
  }
}

void Plan::run(Host& host) const {
  Replay::Run replay(replay_, host.stream(), host.addresses.size(),
                     [this](size_t i, Stream& stream, const Addresses& addresses) {
                       run_step(stream, addresses, steps_[i], kernels_[i]);
                     });
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    host.current = &step;
    for (const Step::Allocation& allocation : step.allocations) host.allocate(allocation);
    const Node::Opaque* opaque = step.node >= 0 ? program_.nodes[step.node].as<Node::Opaque>() : nullptr;
    opaque != nullptr ? host.call(opaque->operation) : replay.step(i, host.stream(), host.addresses);
    for (const int buffer : step.releases) host.release(buffer);
  }
  host.current = nullptr;
}

void Plan::run_step(Stream& stream, const Addresses& addresses, const Step& step,
                    const Kernels& kernels) const {
  if (step.node < 0) return kernels.alone->run(stream, addresses);
  const Node& node = program_.nodes[step.node];
  if (!kernels.as_epilogue) return run_node(stream, program_, node, addresses, nullptr);
  ops::Epilogue epilogue{addresses[step.sums],
                         [&](Launch& launch) { kernels.as_epilogue->declare_epilogue(launch, addresses); }};
  run_node(stream, program_, node, addresses, &epilogue);
  if (!epilogue.is_done) kernels.alone->run(stream, addresses);
}

std::string Plan::listing() const {
  std::string text = concat("Rekindle: ", program_.nodes.size(), " nodes in ", steps_.size(), " steps\n");
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto& [alone, as_epilogue] = kernels_[i];
    text += concat(i + 1,
                   as_epilogue ? ". with an epilogue: "
                   : alone     ? ". fused: "
                               : ". eager: ",
                   describe(program_, steps_[i]), "\n");
    if (alone) text += (as_epilogue ? as_epilogue : alone)->code();
  }
  return text;
}

}  // namespace rekindle::graph
