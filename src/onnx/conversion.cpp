#include "onnx/conversion.h"

#include "base/recovery.h"
#include "model/export.h"
#include "model/reading.h"
#include "onnx/attention_pattern.h"
#include "onnx/file_text.h"
#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

using Sizes = std::map<std::string, int64_t>;

// The nodes that have each problem.
using Problems = std::map<std::string, std::vector<std::string>>;

// Models agree on no sizes, so several are tried. Zero gives each symbol a multiple of 32 of its own.
constexpr int64_t guesses[]{0, 64, 224, 2, 1};

std::string symbol_of(const Port& input, size_t d) {
  const std::string& given = input.symbols.at(d);
  return given.empty() || given == "?" || given[0] == '#' || given[0] == '-' ? concat(input.name, '.', d)
                                                                             : given;
}

bool has_default(const Graph& graph, const Port& input) { return graph.constants.count(input.name) > 0; }

// In the order of their first use.
std::vector<std::string> symbols_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Port& input : graph.inputs) {
    for (size_t d = 0; d < input.sizes.size() && !has_default(graph, input); ++d) {
      if (input.sizes[d] < 0 && std::count(names.begin(), names.end(), symbol_of(input, d)) == 0)
        names.push_back(symbol_of(input, d));
    }
  }
  return names;
}

// Those that need no trace to be seen.
void find_problems(const Graph& graph, Problems& problems) {
  for (const Node& node : graph.nodes) {
    const Mapping* mapping = mapping_of(node);
    if (mapping != nullptr && mapping->sizes_depend_on_data)
      problems[node.op + " (its sizes depend on data)"].push_back(node.label());
    for (const std::shared_ptr<Graph>& subgraph : node.subgraphs()) find_problems(*subgraph, problems);
  }
}

struct Attempt {
  Attempt(const Graph& graph, Sizes examples) : sizes(std::move(examples)) {
    Trace trace;
    FileText text;
    Tensors inputs;
    for (const Port& port : graph.inputs) {
      Tensor& input = inputs.emplace_back();
      if (has_default(graph, port)) continue;
      Shape shape = numbers(port.sizes);
      for (size_t d = 0; d < shape.size(); ++d) {
        if (port.sizes[d] < 0) shape[d] = Number::symbol(symbol_of(port, d), sizes.at(symbol_of(port, d)));
      }
      const Tensor wanted(port.dtype.value_or(Dtype::f32), shape);
      input = is_empty(wanted) ? wanted : trace.input(wanted.dtype(), shape);
      if (!port.dtype || is_empty(wanted)) {
        problems[concat("an input that is ", port.dtype ? "empty" : port.type_name)].push_back(port.name);
      } else {
        text.add_input(port.name, input);
      }
    }
    const Tensors outputs = translate(graph, inputs, nullptr, [&](const Node& node, const char* message) {
      const Mapping* mapping = mapping_of(node);
      if (!mapping->sizes_depend_on_data)
        problems[concat(node.op, " (", message, ")")].push_back(node.label());
    });
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] && is_empty(outputs[i]))
        problems["an output that is empty"].push_back(graph.outputs[i].name);
    }
    if (!problems.empty() ||
        !std::all_of(outputs.begin(), outputs.end(), [](const Tensor& it) { return bool(it); }))
      return;
    std::vector<int> slots;
    section = trace.finish(outputs, slots);
    for (size_t i = 0; i < outputs.size(); ++i) text.add_output(graph.outputs[i], outputs[i]);
    json = text.of(section, sizes, trace.conditions(), tensors);
  }

  Sizes sizes;
  Problems problems;
  Section section;  // owns the tensors' bytes
  model::NamedTensors tensors;
  std::string json;
};

[[noreturn]] void refuse(const Problems& problems, const Sizes& sizes) {
  std::string text = "a model file cannot hold:";
  for (const auto& [problem, names] : problems) {
    text += "\n  " + problem + ":";
    for (const std::string& name : names) text += " '" + name + "'";
  }
  if (!sizes.empty()) text += "\nIt was traced with";
  for (const auto& [name, size] : sizes) text += concat(" --size ", name, '=', size);
  fail(ErrorKind::unsupported, text);
}

// The trace may have had to assume a size, as for a loop's length.
std::string narrow_sizes(const Attempt& traced) {
  const model::ModelFile file(model::Contents{model::Term::parse(traced.json), traced.tensors});
  const model::FileNetwork network(file);
  std::string notes;
  for (const auto& [name, example] : traced.sizes) {
    model::Symbols other{traced.sizes};
    other.values[name] *= 2;
    std::vector<TensorType> types;
    for (const model::Port& input : file.inputs())
      types.push_back({input.dtype, other.integers(input.shape())});
    if (!attempt({ErrorKind::value, ErrorKind::runtime}, [&] { network.parameters_for(types); }))
      notes += concat("The file takes ", name, " = ", example, ", but not ", 2 * example,
                      " beside the other sizes.\n");
  }
  return notes;
}

}  // namespace

std::string convert(Graph graph, const std::string& path, const Sizes& examples) {
  const std::vector<std::string> symbols = symbols_of(graph);
  for (const auto& [name, size] : examples) {
    std::string known;
    for (const std::string& symbol : symbols) known += " '" + symbol + "'";
    require(std::count(symbols.begin(), symbols.end(), name) > 0, "no size of the inputs is named '", name,
            "'.", known.empty() ? " None varies." : " There are:" + known);
    require(size >= 1 && size <= graph::limits::elements, "the size '", name, "' cannot be ", size);
  }
  Problems problems;
  for (const Node& node : graph.nodes) {
    for (const std::string& objection : objections_to(node, true))
      problems[objection].push_back(node.label());
  }
  find_problems(graph, problems);
  join_attention(graph);

  std::optional<Attempt> best;
  for (const int64_t guess : guesses) {
    Sizes sizes = examples;
    for (size_t i = 0; i < symbols.size(); ++i) sizes.emplace(symbols[i], guess > 0 ? guess : 32 * (i + 1));
    Attempt traced(graph, std::move(sizes));
    if (!best || traced.problems.size() < best->problems.size()) best = std::move(traced);
    if (best->problems.empty() || examples.size() == symbols.size()) break;
  }
  problems.merge(best->problems);
  if (!problems.empty()) refuse(problems, best->sizes);
  model::save_model(path, best->json, best->tensors);
  return narrow_sizes(*best);
}

}  // namespace rekindle::onnx
