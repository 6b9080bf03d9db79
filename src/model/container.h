// The safetensors file around a model's graph, with its version and its checksum.
#pragma once

#include "model/safetensors.h"

namespace rekindle::model {

constexpr int format_version = 2;

// The tensors point into memory that something else owns.
struct Contents {
  Term graph;
  NamedTensors tensors;
};

// Raises if the file is damaged, or of a later version.
Contents unpack(std::string_view bytes);
// The header for pieces_of.
std::string model_header(const std::string& graph, const NamedTensors& tensors);

}  // namespace rekindle::model
