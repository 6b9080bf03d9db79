#include "onnx/provider/reading.h"

#include <set>

#include "onnx/trace/host_values.h"

namespace rekindle::onnx {
namespace {

// By ONNX's numbers.
constexpr const char* type_names[]{"no type", "float",  "uint8",     "int8",       "uint16",   "int16",
                                   "int32",   "int64",  "string",    "bool",       "float16",  "double",
                                   "uint32",  "uint64", "complex64", "complex128", "bfloat16", "float8",
                                   "float8",  "float8", "float8",    "uint4",      "int4"};

// Constants of four bits are widened to bytes.
std::optional<Dtype> widened_dtype(int element_type) {
  if (element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4) return Dtype::u8;
  return element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 ? std::optional(Dtype::i8) : std::nullopt;
}

// Null if a network cannot hold it.
std::shared_ptr<const Constant> copy_of(Ort::ConstValue value) {
  const int element_type = value.GetTensorTypeAndShapeInfo().GetElementType();
  const HostTensor view = view_of(value);
  if (dtype_numbered(element_type))
    return std::make_shared<const Constant>(Constant{view.type, std::string(view.bytes)});
  const std::optional<Dtype> dtype = widened_dtype(element_type);
  if (!dtype) return nullptr;
  const auto* pairs = static_cast<const uint8_t*>(value.GetTensorRawData());
  const int sign = is_signed(*dtype) ? 8 : 0;
  std::string bytes(rekindle::product(view.type.sizes), '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(((pairs[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
  return std::make_shared<const Constant>(Constant{{*dtype, view.type.sizes}, std::move(bytes)});
}

// Null if it is no initializer.
std::shared_ptr<const Constant> initializer_of(Ort::ConstValueInfo info) {
  if (!info.IsConstantInitializer() && !info.IsOptionalGraphInput()) return nullptr;
  Ort::ConstValue value{nullptr};
  Ort::ThrowOnError(info.GetInitializer(value));
  return value != nullptr && value.IsTensor() ? copy_of(value) : nullptr;
}

Port read_port(Ort::ConstValueInfo info) {
  Port port;
  if (info == nullptr) return port;
  port.name = info.GetName();
  port.is_constant = info.IsConstantInitializer();
  port.type_name = "not a tensor";
  const OrtTypeInfo* given = nullptr;
  const Ort::Status has_no_type(Ort::GetApi().GetValueInfoTypeInfo(info, &given));
  const Ort::ConstTypeInfo type(given);
  if (given == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return port;
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  const auto element_type = static_cast<size_t>(tensor.GetElementType());
  port.type_name = element_type < std::size(type_names) ? type_names[element_type] : "a narrow type";
  port.dtype = dtype_numbered(tensor.GetElementType());
  if (!port.dtype && port.is_constant) port.dtype = widened_dtype(tensor.GetElementType());
  port.sizes = tensor.GetShape();
  for (const char* symbol : tensor.GetSymbolicDimensions()) port.symbols.emplace_back(symbol);
  if (port.dtype && port.is_constant && port.sizes == Integers(port.sizes.size(), 1)) {
    const std::shared_ptr<const Constant> only = initializer_of(info);
    if (only && rekindle::product(only->type.sizes) == 1) port.number = decode(*port.dtype, only->bytes)[0];
  }
  return port;
}

template <class Element>
std::vector<Element> elements_of(Ort::ConstOpAttr attribute, bool is_list) {
  std::vector<Element> list(is_list ? 0 : 1);
  Ort::ThrowOnError(is_list ? attribute.GetValueArray(list) : attribute.GetValue(list[0]));
  return list;
}

template <class Element>
Numbers numbers_of(Ort::ConstOpAttr attribute, bool is_list) {
  const std::vector<Element> list = elements_of<Element>(attribute, is_list);
  return {list.begin(), list.end()};
}

Node::Attribute read_attribute(Ort::ConstOpAttr attribute) {
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  const Ort::Status has_other_type(Ort::GetApi().OpAttr_GetType(attribute, &type));
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS)
    return numbers_of<int64_t>(attribute, type == ORT_OP_ATTR_INTS);
  if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS)
    return numbers_of<float>(attribute, type == ORT_OP_ATTR_FLOATS);
  if (type == ORT_OP_ATTR_STRING || type == ORT_OP_ATTR_STRINGS)
    return elements_of<std::string>(attribute, type == ORT_OP_ATTR_STRINGS);
  Ort::Value tensor{nullptr};
  if (type != ORT_OP_ATTR_TENSOR || !attribute.GetTensorAttributeAsOrtValue(tensor).IsOK()) return {};
  const std::shared_ptr<const Constant> constant = copy_of(tensor.GetConst());
  return constant ? Node::Attribute(constant) : Node::Attribute();
}

class Reader {
 public:
  Reader(Weights weights, const Reader* outer) : weights_(weights), outer_(outer) {}

  Graph read(Ort::ConstGraph graph) {
    for (const Ort::ConstValueInfo& own : graph.GetInitializers()) own_initializers_.insert(own.GetName());
    graph_.inputs = read_ports(graph.GetInputs());
    graph_.outputs = read_ports(graph.GetOutputs());
    for (const auto& ports : {graph.GetInputs(), graph.GetOutputs()}) add_constants(ports);
    for (const Ort::ConstNode& node : graph.GetNodes()) graph_.nodes.push_back(read_node(node));
    return std::move(graph_);
  }

 private:
  // The graph that is read first also takes the constants of those around it.
  void add_constants(const std::vector<Ort::ConstValueInfo>& values) {
    for (const Ort::ConstValueInfo& info : values) {
      if (weights_ == Weights::left_out || info == nullptr || graph_.constants.count(info.GetName()) > 0)
        continue;
      if (outer_ != nullptr && own_initializers_.count(info.GetName()) == 0) continue;
      if (auto constant = initializer_of(info)) graph_.constants[info.GetName()] = std::move(constant);
    }
  }

  Node read_node(Ort::ConstNode given) {
    const std::string domain = given.GetDomain();
    Node node;
    node.op = (domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + given.GetOperatorType();
    node.name = given.GetName();
    node.version = given.GetSinceVersion();
    node.inputs = read_ports(given.GetInputs());
    node.outputs = read_ports(given.GetOutputs());
    for (const Ort::ConstValueInfo& info : given.GetImplicitInputs()) node.captured.push_back(info.GetName());
    for (const auto& ports : {given.GetInputs(), given.GetImplicitInputs()}) add_constants(ports);
    for (const Ort::ConstOpAttr& attribute : given.GetAttributes())
      node.attributes[attribute.GetName()] = read_attribute(attribute);
    for (const auto& [name, subgraph] : given.GetSubgraphs())
      node.attributes[name] = std::make_shared<Graph>(Reader(weights_, this).read(subgraph));
    return node;
  }

  const Weights weights_;
  const Reader* const outer_;
  std::set<std::string> own_initializers_;
  Graph graph_;
};

}  // namespace

Graph read_graph(Ort::ConstGraph graph, Weights weights) { return Reader(weights, nullptr).read(graph); }

std::vector<Port> read_ports(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<Port> ports;
  std::transform(values.begin(), values.end(), std::back_inserter(ports), read_port);
  return ports;
}

HostTensor view_of(Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const std::optional<Dtype> dtype = dtype_numbered(info.GetElementType());
  const Integers sizes = info.GetShape();
  const TensorType type{dtype.value_or(Dtype::u8), {sizes.data(), sizes.data() + sizes.size()}};
  if (!dtype || type.bytes() == 0) return {type, {}};
  return {type, {static_cast<const char*>(value.GetTensorRawData()), static_cast<size_t>(type.bytes())}};
}

}  // namespace rekindle::onnx
