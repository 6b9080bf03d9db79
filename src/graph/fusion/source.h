// Writes a group as text in the kernel dialect, for the templates beside this file.
#pragma once

#include <map>

#include "graph/fusion/group.h"

namespace rekindle::graph {

// What a launch must declare for the text.
struct Signature {
  struct Tensor {
    const char* name;
    Access access;
    int form;  // its layout's place in `layouts`
    bool is_output = false;
    bool per_element = false;  // otherwise it is indexed, or used only after the reductions
  };

  std::vector<Tensor> tensors;
  std::vector<Dims> layouts;  // the first sets the order of the elements
  std::vector<Dtype> types;
  const FaultSite* fault = nullptr;
  std::map<Dtype, std::vector<Scalar>> numbers;  // by the type that they are computed in
};

const char* numbers_name(Dtype computed);

struct Source {
  // With a buffer of `sums`, its layout comes first. `as_epilogue` takes its elements from the GEMM.
  explicit Source(const Group& group, int sums = -1, bool as_epilogue = false);

  Signature signature;
  const char* text;      // lives as long as the process
  std::string own_code;  // without the libraries, for people to read
};

}  // namespace rekindle::graph
