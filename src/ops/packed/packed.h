// Operators on packed weights. Each gives what widening the weights first would, but for rounding.
#pragma once

#include <optional>

#include "ops/packed/matrix.h"

namespace rekindle::ops {

// out = input @ weights.T + bias, or input @ weights + bias if `transposed`. `out` is a contiguous matrix.
void packed_linear(Stream& stream, const View& out, const View& input, const PackedMatrix& weights,
                   const std::optional<View>& bias, bool transposed);
// The shape of that `out`. Raises unless the operands suit each other.
Dims packed_linear_shape(const View& input, const PackedMatrix& weights, const std::optional<View>& bias,
                         bool transposed);

// Fills a contiguous matrix of floats with the rows that the vector `indices` names, or those from
// `first_row` on.
void unpack(Stream& stream, const View& out, const PackedMatrix& weights,
            const std::optional<View>& indices = std::nullopt, int64_t first_row = 0);
Dims unpacked_shape(Dtype dtype, const PackedMatrix& weights, const std::optional<View>& indices);

}  // namespace rekindle::ops
