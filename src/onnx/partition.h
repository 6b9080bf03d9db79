// A graph on a device. A run is a chain of steps: each runs a network, and perhaps reads a small tensor that
// decides what follows. The steps are traced for the sizes and answers that they meet, and then kept.
#pragma once

#include <list>
#include <unordered_map>

#include "graph/executable.h"
#include "onnx/description.h"

namespace rekindle::onnx {

class Partition {
 public:
  // Gives the host's memory for an output.
  using Destination = std::function<void*(size_t output, const Dims& sizes)>;

  Partition(Graph graph, Device& device);
  ~Partition();

  // Several threads may call it, and take turns on the device.
  void run(const std::vector<HostTensor>& inputs, const Destination& destination);

 private:
  struct Step;
  class Run;
  using Entry = std::pair<std::string, std::shared_ptr<const Step>>;

  void add_lasting(const Graph& graph);
  bool is_default(size_t input, const HostTensor& given) const;
  std::shared_ptr<const Step> find(const std::string& key);
  void keep(const std::string& key, const std::shared_ptr<const Step>& step);
  void trace(Run& run, const std::vector<bool>& are_defaults);

  Graph graph_;
  Device& device_;
  graph::SharedConstants constants_;
  std::list<Entry> steps_;  // the last used comes first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> places_;
  size_t kept_operations_ = 0;
  int64_t steps_made_ = 0;
};

}  // namespace rekindle::onnx
