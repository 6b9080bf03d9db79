// Writes a graph as a model file. It needs no device.
#pragma once

#include "onnx/description.h"

namespace rekindle::onnx {

// `examples` has the sizes to trace with, by name, for some of those that vary. It returns what the user
// should know of the file, and raises with a line for each thing that a file cannot hold.
std::string convert(Graph graph, const std::string& path, const std::map<std::string, int64_t>& examples);

}  // namespace rekindle::onnx
