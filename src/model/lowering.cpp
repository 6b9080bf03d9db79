#include "model/lowering.h"

#include "base/error_context.h"
#include "model/call.h"

namespace rekindle::model {
namespace {

const Rules& rules() {
  static const Rules all = [] {
    Rules made;
    for (const auto add : {add_element_rules, add_movement_rules, add_lookup_rules, add_image_rules,
                           add_sampling_rules, add_sequence_rules, add_matrix_rules})
      add(made);
    return made;
  }();
  return all;
}

// The weight's name for a convolution, and otherwise null.
const std::string* convolution_weight(const Term& node) {
  const std::vector<Term>& inputs = node["inputs"].items();
  return node["op"].name() == "convolution" && inputs.size() > 1 ? &inputs[1].name() : nullptr;
}

class Lowering {
 public:
  Lowering(const ModelFile& file, const Layout& layout, const std::vector<TensorType>& inputs)
      : symbols_(file.bind(inputs)), channels_last_(layout.channels_last) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_shape(inputs[i].sizes);
      add_input(file.inputs()[i].name, View::contiguous(0, inputs[i].dtype, inputs[i].sizes));
    }
    for (size_t i = 0; i < layout.constants.size(); ++i)
      add_input(file.constants()[i].name, layout.constants[i]);
  }

  void add_node(const Term& node) {
    const std::vector<Term>& outputs = node["outputs"].items();
    const std::string& op = node["op"].name();
    builder_.subject = outputs.empty() ? op : outputs[0]["name"].name();
    const ErrorContext context(concat("the node '", builder_.subject, "' (", op, ")"));
    const auto rule = rules().find(op);
    require(rule != rules().end(), "this release has no such operator: upgrade Rekindle");
    const Call call(builder_, scope_, symbols_, node, channels_last_);
    const Tensors results = rule->second(call);
    require(outputs.size() <= results.size(), "it has only ", results.size(), " outputs");
    for (size_t i = 0; i < outputs.size(); ++i) {
      require(results[i].type() == call.declared()[i], "it gives ", results[i].type(), ", but the file says ",
              call.declared()[i]);
      define(outputs[i]["name"].name(), results[i]);
    }
  }

  TensorType add_output(const Port& port) {
    const ErrorContext context("the output '" + port.name + "'");
    builder_.subject = port.name;
    Tensor tensor = look_up(scope_, (*port.entry)["value"]);
    const TensorType declared{port.dtype, symbols_.integers(port.shape())};
    require(tensor.type() == declared, "it is ", tensor.type(), ", but the file says ", declared);
    const auto buffer = [&] { return builder_.graph.values[tensor.value].buffer; };
    if (!tensor.is_contiguous() || tensor.count() != builder_.elements_of_buffer(tensor) ||
        callers_.count(buffer()) > 0)
      tensor = builder_.copy(tensor);
    callers_.insert(buffer());
    builder_.graph.outputs.push_back(buffer());
    return declared;
  }

  graph::Graph finish() { return std::move(builder_.graph); }

 private:
  void define(const std::string& name, const Tensor& tensor) {
    require(scope_.emplace(name, tensor).second, "two values are named '", name, "'");
  }

  void add_input(const std::string& name, const View& view) {
    const Tensor tensor = builder_.buffer({view.dtype, view.sizes}, view.strides);
    define(name, tensor);
    callers_.insert(tensor.value);
    builder_.graph.inputs.push_back(tensor.value);
  }

  const Symbols symbols_;
  const bool channels_last_;
  Builder builder_;
  Scope scope_;
  std::set<int> callers_;  // the buffers that the caller gives
};

}  // namespace

Layout::Layout(const ModelFile& file, bool images_channels_last) : channels_last(images_channels_last) {
  std::set<std::string> filters;
  for (const Term& node : file.nodes()) {
    if (const std::string* weight = convolution_weight(node)) filters.insert(*weight);
  }
  for (const auto& [name, dtype, stored] : file.constants()) {
    View& view = constants.emplace_back(View::contiguous(0, dtype, stored.type.sizes));
    if (channels_last && view.rank() == 4 && filters.count(name) > 0)
      view.strides = channels_last_strides(view.sizes);
  }
}

std::optional<Dtype> dtype_of_dense_convolutions(const ModelFile& file) {
  int all = 0, dense = 0;
  std::optional<Dtype> dtype;
  for (const Term& node : file.nodes()) {
    if (convolution_weight(node) == nullptr) continue;
    ++all;
    const Term &groups = node["attributes"]["groups"], &output = node["outputs"].items().at(0);
    if (groups.kind() != Term::Kind::integer || groups.integer() != 1 || output["shape"].items().size() != 4)
      continue;
    ++dense;
    dtype = dtype_named(output["dtype"].name());
  }
  return dense > 1 && 10 * dense > 9 * all ? dtype : std::nullopt;
}

Lowered lower(const ModelFile& file, const Layout& layout, const std::vector<TensorType>& inputs) {
  Lowering lowering(file, layout, inputs);
  for (const Term& node : file.nodes()) lowering.add_node(node);
  Lowered lowered;
  for (const Port& port : file.outputs()) lowered.outputs.push_back(lowering.add_output(port));
  lowered.graph = lowering.finish();
  return lowered;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : rules()) names.push_back(name);
  return names;
}

}  // namespace rekindle::model
