#pragma once

#include <optional>

#include "ops/pointwise/expression.h"
#include "runtime/launch.h"

namespace rekindle::ops {

// One application of an expression. Inputs are broadcast to the outputs' shape and cast to `compute`.
// An output may be an input, but may not overlap one in any other way.
// Texts may also read `position`, the element's number in the memory order of the first output.
class Pointwise {
 public:
  Pointwise(const Expression& expression, Dtype compute) : expression_(expression), compute_(compute) {}

  Pointwise& output(const View& view);
  Pointwise& input(const View& view);
  // The number keeps the precision that `compute` is computed in.
  Pointwise& input(const Scalar& number);
  Pointwise& scalar(const Scalar& number);
  // Lets the expression draw from `random`.
  Pointwise& random(RandomState state);

  void run(Stream& stream) const;

 private:
  struct Input {
    View view;
    std::optional<Scalar> number;
  };

  const Expression& expression_;
  Dtype compute_;
  FixedVector<View, 2> outputs_;
  FixedVector<Input, 5> inputs_;
  FixedVector<Scalar, 4> scalars_;
  std::optional<RandomState> random_;
};

// Declares what evaluate.kernel needs.
void declare_expression(Launch& launch, const Expression& expression, Dtype compute, int inputs, int outputs,
                        const FixedVector<Scalar, 4>& scalars);

}  // namespace rekindle::ops
