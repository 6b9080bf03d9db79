// Turns a network into the program for one call's numbers, through the registry's rules. It needs no device.
#pragma once

#include "graph/call.h"

namespace rekindle::graph {

// Placed values keep their indices if all are placed. The program's inputs are the network's, and then its
// constants. Outputs that are not placed become distinct, contiguous buffers.
Program lower(const Network& network, const Parameters& parameters);

// What a front end says of an operation's first result. The sizes are for the operators that take their
// result's shape as an argument, such as `reshape`.
struct Asked {
  Dtype dtype;
  std::optional<Dims> sizes;
};

// For a front end that leaves shapes to the rules: one operation, on contiguous operands. The program's
// inputs are the tensors among those, and its outputs are all of the rule's results. Without limits, any may
// be empty.
Program lower_alone(Operation operation, const std::function<TensorType(int value)>& type_of,
                    const Parameters& parameters, const Asked& asked, bool within_limits);

// The same as `lower`, an operation at a time.
class Lowering {
 public:
  Lowering(const Network& network, const Parameters& parameters);

  // Gives the value a contiguous buffer of its own.
  void define(int value);
  void add(int operation);
  const Tensor& tensor_of(int value) const;
  const Builder& builder() const { return builder_; }

 private:
  friend Program lower(const Network& network, const Parameters& parameters);
  void place(int value);
  Tensors apply_rule(const Operation& operation);
  void add_ports();

  const Network& network_;
  const Parameters& parameters_;
  Builder builder_;
  Scope scope_;
};

}  // namespace rekindle::graph
