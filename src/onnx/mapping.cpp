#include "onnx/mapping.h"

#include <unordered_set>

#include "base/error_context.h"
#include "graph/limits.h"

namespace rekindle::onnx {
namespace {

// A later form of an operator may mean something else.
constexpr int newest_opset = 28;

std::unordered_map<std::string_view, Mapping>& table() {
  static auto& rows = *new std::unordered_map<std::string_view, Mapping>;
  return rows;
}

std::string objection_to_tensor(const Node& node, const Port& port, bool has_doubles) {
  if (port.name.empty()) return "";
  const bool is_widened = port.type_name.find("int4") != std::string::npos;
  if (!port.dtype || (is_widened && node.op != "DequantizeLinear")) return port.type_name;
  if (needs_fp64(*port.dtype) && !has_doubles) return "double, which this GPU lacks";
  return port.rank() > graph::limits::rank ? concat("over ", graph::limits::rank, " dimensions") : "";
}

std::string own_objection(const Node& node, bool has_doubles) {
  const Mapping* mapping = mapping_of(node);
  if (mapping == nullptr) return "no mapping";
  if (node.version > newest_opset) return concat("opset ", node.version);
  for (const std::vector<Port>* ports : {&node.inputs, &node.outputs}) {
    for (const Port& port : *ports) {
      if (std::string found = objection_to_tensor(node, port, has_doubles); !found.empty()) return found;
    }
  }
  const std::string known = concat(' ', mapping->attributes, ' ');
  for (const auto& [name, attribute] : node.attributes) {
    if (known.find(' ' + name + ' ') == std::string::npos || attribute.index() == 0)
      return "the attribute " + name;
  }
  for (size_t place = mapping->most_inputs; place < node.inputs.size(); ++place) {
    if (node.has_input(place)) return concat("its input ", place + 1);
  }
  const char* objection = mapping->objection != nullptr ? mapping->objection(node) : nullptr;
  return objection != nullptr ? objection : "";
}

void translate_node(const Node& node, Scope& scope) {
  Call call{node, {}, scope};
  for (const Port& input : node.inputs)
    call.inputs.push_back(input.name.empty() ? Tensor() : scope.find(input.name));
  Trace::current().subject = node.label();
  const Tensors results = mapping_of(node)->translate(call);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    require(i < results.size() && results[i], "it has no output ", i + 1);
    require(results[i].dtype() == node.outputs[i].dtype, "it gives ", results[i].dtype(),
            ", but the model says ", node.outputs[i].type_name);
    scope.tensors[node.outputs[i].name] = results[i];
  }
}

// False if it failed, is objected to, or depends on such a node.
bool try_node(const Node& node, Scope& scope, const std::unordered_set<std::string>& lost,
              const FailureHandler& on_failure) {
  const std::vector<std::string> reads = node.reads();
  if (std::any_of(reads.begin(), reads.end(),
                  [&](const std::string& name) { return lost.count(name) > 0; }) ||
      !objections_to(node, true).empty())
    return false;
  try {
    translate_node(node, scope);
    return true;
  } catch (const Error& error) {
    on_failure(node, error.what());
    return false;
  }
}

}  // namespace

const Tensor& Scope::find(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found != tensors.end()) return found->second;
  require(outer != nullptr, "nothing is named '", name, "'");
  return outer->find(name);
}

Numbers Call::argument(size_t place, const char* attribute) const {
  return (*this)[place] ? read(inputs[place]) : node.list(attribute);
}

MappingTable::MappingTable(std::initializer_list<Mapping> rows) {
  for (const Mapping& row : rows)
    require(table().emplace(row.op, row).second, "two mappings are named ", row.op);
}

const Mapping* mapping_of(const Node& node) {
  const auto found = table().find(node.op);
  return found != table().end() ? &found->second : nullptr;
}

std::vector<std::string> objections_to(const Node& node, bool has_doubles) {
  std::vector<std::string> found;
  if (const std::string own = own_objection(node, has_doubles); !own.empty())
    found.push_back(concat(node.op, " (", own, ")"));
  for (const std::shared_ptr<Graph>& graph : node.subgraphs()) {
    for (const Node& inner : graph->nodes) {
      for (const std::string& objection : objections_to(inner, has_doubles))
        found.push_back(concat(objection, " in ", node.op));
    }
  }
  return found;
}

Tensors translate(const Graph& graph, Tensors inputs, const Scope* outer, const FailureHandler& on_failure) {
  require(inputs.size() == graph.inputs.size(), "a graph takes ", graph.inputs.size(), " inputs, but gets ",
          inputs.size());
  Scope scope{outer, {}};
  for (const auto& [name, constant] : graph.constants) scope.tensors[name] = Tensor(constant);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) scope.tensors[graph.inputs[i].name] = std::move(inputs[i]);
  }
  // A tensor that is still held when a section ends stays on the device, so each goes after its last use.
  std::unordered_map<std::string, int> readers, readers_of_type;
  for (const Port& output : graph.outputs) ++readers[output.name];
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.reads()) ++readers[name];
    if (node.op == "Shape" || node.op == "CastLike") ++readers_of_type[node.inputs.back().name];
  }
  std::unordered_set<std::string> lost;
  for (const Node& node : graph.nodes) {
    if (!on_failure) {
      const ErrorContext context(concat(node.op, " '", node.label(), "'"));
      translate_node(node, scope);
    } else if (!try_node(node, scope, lost, on_failure)) {
      for (const Port& output : node.outputs) lost.insert(output.name);
    }
    for (const std::string& name : node.reads()) {
      if (--readers[name] == 0) scope.tensors.erase(name);
    }
    for (const Port& output : node.outputs) {
      if (readers[output.name] == 0) scope.tensors.erase(output.name);
      // Several readers share the half, or both forms would go through memory.
      const auto made = scope.tensors.find(output.name);
      if (made != scope.tensors.end() && readers[output.name] - readers_of_type[output.name] > 1)
        made->second.set_unrounded({});
    }
  }
  Tensors outputs;
  for (const Port& output : graph.outputs)
    outputs.push_back(lost.count(output.name) > 0 ? Tensor() : scope.find(output.name));
  return outputs;
}

}  // namespace rekindle::onnx
