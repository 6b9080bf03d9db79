// A traced section as the graph of a model file. docs/model-format.md has the format.
#pragma once

#include <nlohmann/json.hpp>

#include "model/safetensors.h"
#include "onnx/description.h"
#include "onnx/trace/trace.h"

namespace rekindle::onnx {

class FileText {
 public:
  void add_input(const std::string& name, const Tensor& input);
  // Once the trace has finished.
  void add_output(const Port& port, const Tensor& output);
  // The tensors point into the section.
  std::string of(const Section& section, const std::map<std::string, int64_t>& examples,
                 const Numbers& conditions, model::NamedTensors& tensors) const;

 private:
  std::string name_of(int value) const;
  nlohmann::json node_for(const Section& section, const graph::Operation& operation) const;

  std::map<int, std::string> input_names_;
  nlohmann::json inputs_ = nlohmann::json::array(), outputs_ = nlohmann::json::array();
};

}  // namespace rekindle::onnx
