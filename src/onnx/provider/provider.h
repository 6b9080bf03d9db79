// The provider of one session.
#pragma once

#include <mutex>

#include "onnx/description.h"
#include "onnx/provider/api.h"
#include "onnx/provider/release.h"
#include "runtime/device.h"

namespace rekindle::onnx {

class Provider : public OrtEp {
 public:
  // Without a device it runs nothing, and leaves the model in `captured`, for conversion.
  Provider(Device* device, const Release& release, const OrtLogger& logger);

  static thread_local std::optional<Graph> captured;

 private:
  struct Kernel;

  std::vector<std::string> objections(const Node& node) const;
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support);
  OrtNodeComputeInfo* compile(Ort::ConstGraph graph, Ort::ConstNode fused);
  void report();

  Device* const device_;
  const Release release_;
  const Ort::Logger logger_;
  int claimed_nodes_ = 0, partitions_ = 0, left_nodes_ = 0;
  std::string reasons_;
  std::once_flag has_reported_;
};

}  // namespace rekindle::onnx
