#include "graph/executable.h"

#include "graph/layouts.h"
#include "ops/convolution/convolution.h"
#include "ops/copy/copy.h"

namespace rekindle::graph {
namespace {

// At the address zero.
View view_of(const Value& constant) {
  View view = View::contiguous(0, constant.dtype, integers_of(constant.sizes, {}));
  if (constant.placement) view.strides = integers_of(constant.placement->strides, {});
  return view;
}

void upload(Stream& stream, const View& target, const HostTensor& stored) {
  const auto& [type, bytes] = stored;
  if (target.dtype == type.dtype && target.is_contiguous())
    return stream.upload(target.address, bytes.data(), type.bytes());
  const Scratch staged(stream, type.dtype, type.sizes);
  stream.upload(staged.address, bytes.data(), type.bytes());
  ops::copy(stream, target, staged);
}

// Runs a recipe's network.
void follow(Stream& stream, const Network& network, const Views& targets) {
  if (network.operations.empty()) return upload(stream, targets[0], network.constants.begin()->second);
  std::list<Scratch> temporaries;
  Addresses sources, outputs;
  for (const auto& [value, stored] : network.constants) {
    const View& source = temporaries.emplace_back(stream, network.values[value].dtype, stored.type.sizes);
    upload(stream, source, stored);
    sources.push_back(source.address);
  }
  for (const View& target : targets) {
    outputs.push_back(target.is_contiguous()
                          ? target.address
                          : temporaries.emplace_back(stream, target.dtype, target.sizes).address);
  }
  Instance(network, {}, page_bytes_for(stream.device())).run(stream, sources, outputs);
  for (size_t i = 0; i < targets.size(); ++i) {
    const View& target = targets[i];
    if (outputs[i] != target.address)
      ops::copy(stream, target, View::contiguous(outputs[i], target.dtype, target.sizes));
  }
}

}  // namespace

Executable::Executable(Network network, Stream& stream, std::optional<bool> channels_last,
                       SharedConstants* shared)
    : home_(stream) {
  Folded folded = fold(std::move(network));
  network_ = std::move(folded.network);
  const auto suits = [&](Dtype dtype) { return ops::suits_channels_last(stream, dtype); };
  if (channels_last ? *channels_last : gains_from_channels_last(convolutions_of(network_), suits))
    use_channels_last(network_, folded.first_constant);
  place_constants(folded, shared);
}

void Executable::place_constants(const Folded& folded, SharedConstants* shared) {
  struct Missing {
    std::string key;
    View view;
    Arena::Place place;
    std::vector<size_t> constants;  // that it is
  };
  std::list<Missing> missing;
  std::unordered_map<std::string, Missing*> by_key;
  std::vector<std::pair<Network, std::vector<Missing*>>> jobs;
  Arena arena(page_bytes_for(device()));
  constants_.resize(network_.inputs.size() - folded.first_constant);
  for (const Recipe& recipe : folded.recipes) {
    const auto keys =
        shared != nullptr ? shared->keys_for(recipe) : std::vector<std::string>(recipe.results.size());
    std::vector<Missing*> targets;
    std::vector<int> outputs;
    for (size_t i = 0; i < keys.size(); ++i) {
      const size_t constant = recipe.results[i] - folded.first_constant;
      const View view = view_of(network_.values[network_.inputs[recipe.results[i]]]);
      device().require_support(view.dtype);
      const std::string key = keys[i].empty() ? "" : keys[i] + (view.is_contiguous() ? "" : " channels-last");
      if (const auto memory = key.empty() ? nullptr : shared->held[key].memory.lock()) {
        memories_.insert(memory);
        constants_[constant] = shared->held[key].address;
        continue;
      }
      Missing*& own = by_key[key];
      if (own == nullptr || key.empty()) {
        own = targets.emplace_back(
            &missing.emplace_back(Missing{key, view, arena.take(view.count() * size_of(view.dtype)), {}}));
        outputs.push_back(recipe.network.outputs[i]);
      }
      own->constants.push_back(constant);
    }
    if (!targets.empty())
      jobs.emplace_back(recipe.network, std::move(targets)).first.outputs = std::move(outputs);
  }
  const auto memory = std::make_shared<const Arena::Memory>(home_, arena);
  memories_.insert(memory);
  for (const auto& [network, targets] : jobs) {
    Views views;
    for (const Missing* target : targets)
      views.emplace_back(target->view).address = memory->at(target->place);
    follow(home_, network, views);
  }
  home_.synchronize();  // any stream may read them now
  for (const Missing& made : missing) {
    for (const size_t constant : made.constants) constants_[constant] = memory->at(made.place);
    if (!made.key.empty()) shared->held[made.key] = {memory, memory->at(made.place)};
  }
}

std::shared_ptr<const Instance> Executable::instantiate(const Parameters& parameters) const {
  return std::make_shared<const Instance>(network_, parameters, page_bytes_for(device()));
}

void Executable::run(Stream& stream, const Instance& instance, Addresses inputs,
                     const Addresses& outputs) const {
  if (&stream != &home_) {
    for (const auto& memory : memories_) {
      for (const Address page : memory->pages()) device().allocator().record_use(page, stream.queue());
    }
  }
  inputs.insert(inputs.end(), constants_.begin(), constants_.end());
  instance.run(stream, inputs, outputs);
}

int64_t bytes_of_constants(const Folded& folded) {
  int64_t total = 0;
  for (size_t input = folded.first_constant; input < folded.network.inputs.size(); ++input) {
    const View view = view_of(folded.network.values[folded.network.inputs[input]]);
    total += view.count() * size_of(view.dtype);
  }
  return total;
}

}  // namespace rekindle::graph
