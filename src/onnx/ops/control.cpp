// Control flow. Only the branch that is taken is traced, and loops are unrolled.
#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

bool is_true(const Tensor& condition) { return holds(read_one(condition)); }

Results branch(const Call& call) {
  return translate(call->graph(is_true(call[0]) ? "then_branch" : "else_branch"), {}, &call.scope);
}

// What a loop carries from turn to turn, and what it collects.
class Turns {
 public:
  // The body's first outputs are the states.
  Turns(const Call& call, Tensors first_states)
      : states(std::move(first_states)),
        call_(call),
        body_(call->graph("body")),
        collected_(body_.outputs.size() - std::min(states.size(), body_.outputs.size())) {}

  void take(const Tensors& before, const Tensors& after) {
    Tensors inputs = before;
    for (const Tensors* part : std::initializer_list<const Tensors*>{&states, &after})
      inputs.insert(inputs.end(), part->begin(), part->end());
    const Tensors outputs = translate(body_, std::move(inputs), &call_.scope);
    for (size_t i = 0; i < states.size(); ++i) states[i] = outputs.at(i);
    for (size_t i = 0; i < collected_.size(); ++i) collected_[i].push_back(outputs[states.size() + i]);
  }

  // The states, and then each collection along a new first axis.
  Tensors results() const {
    Tensors all = states;
    for (const Tensors& turns : collected_) {
      const Port& port = body_.outputs[all.size()];
      Shape none{0};
      for (const int64_t size : port.sizes) none.emplace_back(std::max<int64_t>(size, 0));
      all.push_back(turns.empty() ? Tensor(port.dtype.value_or(Dtype::f32), none) : stack(turns, 0));
    }
    return all;
  }

  Tensors states;

 private:
  const Call& call_;
  const Graph& body_;
  std::vector<Tensors> collected_;
};

Results loop(const Call& call) {
  const Graph& body = call->graph("body");
  const auto single = [](Dtype dtype, const Port& port, const Number& value) {
    return Tensor(dtype, Shape(port.sizes.size(), 1), {value});
  };
  const Number most = call[0] ? read_one(call[0]) : INT64_MAX;
  Tensors states(call.inputs.begin() + std::min<ptrdiff_t>(2, static_cast<ptrdiff_t>(call.inputs.size())),
                 call.inputs.end());
  states.insert(states.begin(), call[1] ? call[1] : single(Dtype::b8, body.inputs.at(1), 1));
  Turns turns(call, std::move(states));
  for (int64_t turn = 0; holds(turn < most) && is_true(turns.states[0]); ++turn)
    turns.take({single(Dtype::i64, body.inputs.at(0), turn)}, {});
  const Tensors results = turns.results();
  return Tensors(results.begin() + 1, results.end());
}

Results scan(const Call& call) {
  const auto scanned = static_cast<size_t>(call->integer("num_scan_inputs"));
  require(scanned >= 1 && scanned <= call.inputs.size(), "it cannot scan ", scanned, " inputs");
  const size_t carried = call.inputs.size() - scanned;
  const auto entry = [&](const char* attribute, size_t place) {
    return call->has(attribute) ? call->integers(attribute).at(place) : 0;
  };
  Turns turns(call, {call.inputs.begin(), call.inputs.begin() + static_cast<ptrdiff_t>(carried)});
  for (int64_t step = 0, steps = fixed(call[carried].size(entry("scan_input_axes", 0))); step < steps;
       ++step) {
    Tensors slices;
    for (size_t i = 0; i < scanned; ++i) {
      const int64_t place = entry("scan_input_directions", i) != 0 ? -1 - step : step;
      slices.push_back(select(call[carried + i], entry("scan_input_axes", i), place));
    }
    turns.take({}, slices);
  }
  Tensors results = turns.results();
  for (size_t i = carried; i < results.size(); ++i) {
    if (entry("scan_output_directions", i - carried) != 0) results[i] = flip(results[i], 0);
    results[i] = move_axis(results[i], 0, entry("scan_output_axes", i - carried));
  }
  return results;
}

const MappingTable control{
    {"If", "then_branch else_branch", branch},
    {"Loop", "body", loop},
    {"Scan",
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     scan, [](const Node& node) { return node.version < 9 ? "opset 8" : nullptr; }},
};

}  // namespace
}  // namespace rekindle::onnx
