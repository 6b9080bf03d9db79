// What the loaded release of ONNX Runtime lets a plugin do.
#pragma once

#include <array>
#include <sstream>

namespace rekindle::onnx {

struct Release {
  explicit Release(const char* version) {
    std::array<int, 3> number{};
    std::istringstream text(version);
    for (int& part : number) (text >> part).get();
    mixes_providers = number >= std::array{1, 23, 1};
    takes_several_claims = number >= std::array{1, 24, 4};
    passes_captured_tensors = number >= std::array{1, 27, 0};
  }

  bool mixes_providers;          // otherwise it looks for copies between us and the CPU, and finds no kernel
  bool takes_several_claims;     // otherwise the nodes that it fuses for a second claim get the first's names
  bool passes_captured_tensors;  // to a partition, for the subgraphs of its nodes
};

}  // namespace rekindle::onnx
