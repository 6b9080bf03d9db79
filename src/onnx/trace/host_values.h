// Shape arithmetic: small tensors whose elements the host knows.
#pragma once

#include "graph/program.h"
#include "onnx/trace/number.h"

namespace rekindle::onnx {

constexpr int64_t most_host_elements = 64;

// Whether the host computes in it.
bool is_host_dtype(Dtype dtype);

Numbers decode(Dtype dtype, std::string_view bytes);
std::string encode(Dtype host_dtype, const Numbers& elements);

// The elements of the program's first output. Nothing if a node is left to the device.
std::optional<Numbers> evaluate(const graph::Program& program, const std::vector<Numbers>& inputs);

}  // namespace rekindle::onnx
