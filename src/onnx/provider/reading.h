// Copies what ONNX Runtime lends.
#pragma once

#include "onnx/description.h"
#include "onnx/provider/api.h"

namespace rekindle::onnx {

enum class Weights { left_out, copied };

Graph read_graph(Ort::ConstGraph graph, Weights weights);
std::vector<Port> read_ports(const std::vector<Ort::ConstValueInfo>& values);
// It points into the value, unless a network cannot hold its dtype: then it has no bytes.
HostTensor view_of(Ort::ConstValue value);

}  // namespace rekindle::onnx
