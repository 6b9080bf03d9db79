// A kernel that a user wrote in the dialect. docs/own-kernels.md says what it may use.
#pragma once

#include <string>
#include <vector>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

struct UserKernel {
  template <class Value>
  using Named = std::vector<std::pair<std::string, Value>>;

  // Tensors are contiguous, and there is an output. A compile error quotes the user's lines.
  struct Arguments {
    Named<View> inputs, outputs;
    Named<int64_t> integers;
    Named<double> reals;
  };
  void run(Stream& stream, const Arguments& arguments, int64_t threads) const;

  std::string name, functions, body;
  int group_size;
};

}  // namespace rekindle::ops
