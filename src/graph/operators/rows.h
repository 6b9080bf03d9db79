// Softmax and layer norm as a reduction and pointwise work, which the fuser can join with their neighbours.
// Each offers those as the pieces of the last node, if one kernel could do them.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace rekindle::graph {

// Along the last dimension.
void offer_softmax_pieces(Builder& builder, const Tensor& output, const Tensor& input, bool logarithm);

// All tensors are contiguous. The outputs are the result, the means and the reciprocals of the deviations.
void offer_layer_norm_pieces(Builder& builder, const Tensors& outputs, const Tensor& input,
                             const Dims& matrix, const std::optional<Tensor>& weight,
                             const std::optional<Tensor>& bias, const Scalar& epsilon);

}  // namespace rekindle::graph
