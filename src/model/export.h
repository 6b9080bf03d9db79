#pragma once

#include "model/safetensors.h"

namespace rekindle::model {

// Checks the graph as loading would, and only then writes it, as os::save_file does.
void save_model(const std::string& path, const std::string& graph, const NamedTensors& tensors);

}  // namespace rekindle::model
