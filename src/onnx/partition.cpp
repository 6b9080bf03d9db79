#include "onnx/partition.h"

#include "base/recovery.h"
#include "onnx/attention_pattern.h"
#include "onnx/mapping.h"
#include "runtime/pinned_pool.h"

namespace rekindle::onnx {
namespace {

// These bound the host's memory for the steps that are kept.
constexpr size_t most_kept_operations = 1 << 16, overhead_of_a_step = 32;

}  // namespace

struct Partition::Step {
  int64_t number;
  size_t weight;
  std::unique_ptr<const graph::Executable> executable;  // null if there is nothing to compute
  std::shared_ptr<const graph::Instance> instance;
  std::vector<int> inputs, outputs, released;  // slots
  int read = -1;

  bool is_last = false;
  std::vector<int> result_slots;
  std::vector<TensorType> result_types;
};

class Partition::Run {
 public:
  Run(Stream& queue, const std::vector<HostTensor>& given, const Destination& destination)
      : stream(queue), inputs(given), destination_(destination) {}

  void take(const Step& step) {
    if (step.executable) {
      graph::Addresses given, made;
      for (const int slot : step.inputs) given.push_back(address_of(slot));
      for (size_t i = 0; i < step.outputs.size(); ++i)
        made.push_back(allocate(step.outputs[i], step.instance->outputs()[i]));
      step.executable->run(stream, *step.instance, std::move(given), made);
    }
    for (const int slot : step.released) slots_.erase(slot);
    for (size_t i = 0; i < step.result_slots.size(); ++i) {
      void* const target = destination_(i, step.result_types[i].sizes);
      if (step.result_slots[i] >= 0) fetch(step.result_slots[i], target);
    }
    std::string& answer = answers.emplace_back(step.read >= 0 ? bytes_in(step.read) : 0, '\0');
    if (step.read >= 0) fetch(step.read, answer.data());
    key = concat(step.number, ':', answer);
  }

  Stream& stream;
  const std::vector<HostTensor>& inputs;
  std::string key;                   // of the next step
  std::vector<std::string> answers;  // of those so far

 private:
  bool is_input(int slot) const { return static_cast<size_t>(slot) < inputs.size(); }

  int64_t bytes_in(int slot) const {
    return is_input(slot) ? inputs[slot].type.bytes()
                          : slots_.at(slot).count() * size_of(slots_.at(slot).dtype);
  }

  Address allocate(int slot, const TensorType& type) {
    return slots_.try_emplace(slot, stream, type.dtype, type.sizes).first->second.address;
  }

  // An input that only decides sizes never reaches the device.
  Address address_of(int slot) {
    if (is_input(slot) && slots_.count(slot) == 0)
      upload_in_pieces(stream, allocate(slot, inputs[slot].type), inputs[slot].bytes);
    return slots_.at(slot).address;
  }

  void fetch(int slot, void* target) {
    if (!is_input(slot)) return stream.download(target, address_of(slot), bytes_in(slot));
    inputs[slot].bytes.copy(static_cast<char*>(target), bytes_in(slot));
  }

  const Destination& destination_;
  std::unordered_map<int, Scratch> slots_;
};

Partition::Partition(Graph graph, Device& device) : graph_(std::move(graph)), device_(device) {
  join_attention(graph_);
  add_lasting(graph_);
}

Partition::~Partition() = default;

void Partition::add_lasting(const Graph& graph) {
  for (const auto& [name, constant] : graph.constants) constants_.add_lasting(constant->bytes);
  for (const Node& node : graph.nodes) {
    for (const std::shared_ptr<Graph>& subgraph : node.subgraphs()) add_lasting(*subgraph);
  }
}

// Old exporters list the weights among the inputs, and ONNX Runtime does not say whether a call replaces one.
bool Partition::is_default(size_t input, const HostTensor& given) const {
  const auto found = graph_.constants.find(graph_.inputs[input].name);
  return found != graph_.constants.end() &&
         (graph_.inputs[input].is_constant ||
          (found->second->type == given.type && found->second->bytes == given.bytes));
}

std::shared_ptr<const Partition::Step> Partition::find(const std::string& key) {
  const auto found = places_.find(key);
  if (found == places_.end()) return nullptr;
  steps_.splice(steps_.begin(), steps_, found->second);
  return steps_.front().second;
}

void Partition::keep(const std::string& key, const std::shared_ptr<const Step>& step) {
  steps_.emplace_front(key, step);
  places_[steps_.front().first] = steps_.begin();
  for (kept_operations_ += step->weight; kept_operations_ > most_kept_operations; steps_.pop_back()) {
    kept_operations_ -= steps_.back().second->weight;
    places_.erase(steps_.back().first);
  }
}

// Tracing is deterministic, so it passes the steps that have run, with their answers, before it adds any.
void Partition::trace(Run& run, const std::vector<bool>& are_defaults) {
  const bool is_first = steps_made_ == 0;
  const auto step_for = [&](Section section) {
    auto step = std::make_shared<Step>();
    step->number = ++steps_made_;
    step->weight = section.network.operations.size() + overhead_of_a_step;
    step->inputs = std::move(section.input_slots);
    step->outputs = std::move(section.output_slots);
    step->released = std::move(section.released_slots);
    if (step->outputs.empty()) return step;
    step->executable = std::make_unique<const graph::Executable>(std::move(section.network), run.stream,
                                                                 std::nullopt, &constants_);
    step->instance = step->executable->instantiate(section.parameters);
    if (is_first) step->instance->plan().announce(run.stream);
    return step;
  };
  const auto take = [&](const std::shared_ptr<const Step>& step) {
    keep(run.key, step);
    run.take(*step);
  };
  size_t passed = 0;
  Trace trace([&](Section section, int slot) {
    if (passed == run.answers.size()) {
      const std::shared_ptr<Step> step = step_for(std::move(section));
      step->read = slot;
      take(step);
    }
    return run.answers[passed++];
  });
  Tensors inputs;
  for (size_t i = 0; i < run.inputs.size(); ++i) {
    const auto& [dtype, sizes] = run.inputs[i].type;
    const Integers& declared = graph_.inputs[i].sizes;
    Shape shape(sizes.begin(), sizes.end());
    for (size_t d = 0; d < shape.size(); ++d) {
      if (declared.size() != shape.size() || declared[d] < 0) shape[d] = shape[d].varying();
    }
    const Tensor input = trace.input(dtype, shape);
    inputs.push_back(are_defaults[i] ? Tensor() : input);
  }
  const Tensors results = translate(graph_, std::move(inputs));
  std::vector<int> slots;
  const std::shared_ptr<Step> last = step_for(trace.finish(results, slots));
  last->is_last = true;
  last->result_slots = std::move(slots);
  for (const Tensor& result : results) last->result_types.push_back(result.type_now());
  take(last);
}

void Partition::run(const std::vector<HostTensor>& inputs, const Destination& destination) {
  std::vector<bool> are_defaults;
  std::string sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    are_defaults.push_back(is_default(i, inputs[i]));
    const Dims& given = inputs[i].type.sizes;
    sizes += are_defaults.back() ? 'd' : static_cast<char>('A' + given.size());
    sizes.append(reinterpret_cast<const char*>(given.begin()), given.size() * sizeof(int64_t));
  }
  const std::lock_guard turn(device_.turn());
  Run run(device_.stream(), inputs, destination);
  run.key = std::move(sizes);
  try {
    while (const std::shared_ptr<const Step> step = find(run.key)) {
      run.take(*step);
      if (step->is_last) return;
    }
    trace(run, are_defaults);
  } catch (const Error&) {
    // The faults of what is still queued belong to this run, and not to the next.
    attempt({ErrorKind::index, ErrorKind::runtime, ErrorKind::lost}, [&] { run.stream.synchronize(); });
    throw;
  }
}

}  // namespace rekindle::onnx
