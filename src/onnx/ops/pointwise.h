// The activations that ONNX Runtime's optimizer fuses into convolutions and products.
#pragma once

#include "onnx/mapping.h"

namespace rekindle::onnx {

// By its operator's name. An empty name is none.
Tensor activation(const std::string& name, const Tensor& x, const Numbers& parameters);
// To the attribute "activation".
const char* objection_to_activation(const Node& node);

}  // namespace rekindle::onnx
