// A file's graph as a network. Each formula of symbols becomes one of its parameters.
#pragma once

#include "graph/network.h"
#include "model/model_file.h"

namespace rekindle::model {

class FileNetwork {
 public:
  // Checks every node with the example's sizes. The file must outlive this.
  explicit FileNetwork(const ModelFile& file);

  // Raises if the model does not take these inputs.
  graph::Parameters parameters_for(const std::vector<TensorType>& inputs) const;

  graph::Network network;

 private:
  void bind_results(size_t node, const graph::Parameters& parameters, Symbols& symbols) const;

  const ModelFile& file_;
  std::vector<const Term*> formulas_;  // in the order of the file
  std::map<size_t, size_t> nodes_;     // by the first formula of its outputs, each node that has one
};

}  // namespace rekindle::model
