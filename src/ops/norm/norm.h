#pragma once

#include <optional>

#include "ops/reduce/reduce.h"

namespace rekindle::ops {

using OptionalView = std::optional<View>;

// Contiguous, with one element for each set of elements that is normalised together.
struct Statistics {
  View mean;
  View spread;                    // the reciprocal of the standard deviation,
  std::optional<double> epsilon;  // or, with this, the variance
};

// Averages of the mean and of the unbiased variance over past batches. They have one dimension.
struct RunningStatistics {
  OptionalView mean, variance;
  double momentum = 0;
};

// Batch and group normalisation, in any memory format.
// Statistics vary along `statistic_dims`. The weight and the bias are contiguous, and vary along
// `parameter_dims`.
struct Normalization {
  View input;
  DimSet statistic_dims, parameter_dims;
  OptionalView weight;

  void apply(Stream& stream, const View& output, const OptionalView& bias, const Statistics& given) const;
  // Measures the input's statistics, and applies them.
  void train(Stream& stream, const View& output, const OptionalView& bias, double epsilon,
             const Statistics& saved, const RunningStatistics& running) const;

  // Sums the gradient, and its product with the normalised input, over all but the `kept` dimensions.
  // The sums are contiguous.
  void sum_gradient(Stream& stream, const View& plain, const View& products, DimSet kept,
                    const View& gradient, const Statistics& statistics) const;
  // Without `measured`, the statistics count as constants.
  // The gradients of the parameters are contiguous, in the dtype that the input is computed in.
  void backward(Stream& stream, const OptionalView& input_gradient, const View& weight_gradient,
                const View& bias_gradient, const View& gradient, const Statistics& statistics,
                bool measured) const;
};

// Layer normalisation of the rows of a matrix, or RMS normalisation if there is no `mean`.
// The elements of a row are neighbours in every tensor, and all but the input are contiguous.
struct RowNormalization {
  View input;
  OptionalView weight, mean;
  View inverse_deviation;

  void forward(Stream& stream, const View& output, const OptionalView& bias, double epsilon) const;
  void input_backward(Stream& stream, const View& input_gradient, const View& gradient) const;
  void parameter_backward(Stream& stream, const View& weight_gradient, const View& bias_gradient,
                          const View& gradient) const;
};

}  // namespace rekindle::ops
