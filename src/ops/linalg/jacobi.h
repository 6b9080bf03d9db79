// Eigenvalues and singular values of many small matrices, wholly on the device.
#pragma once

#include "ops/linalg/matrices.h"

namespace rekindle::ops {

// For no more columns than rows.
bool suits_jacobi(const View& a);

// `info` gets one where a matrix is not finite or has not converged, and else zero.
// Reads the lower triangle. The values rise, and `vectors` may be `a`.
void jacobi_eigenpairs(Stream& stream, const View& a, const View& values, const std::optional<View>& vectors,
                       const View& info);

// a = left @ diag(values) @ right^T. The values fall, and `left` may be square.
struct SingularVectors {
  View left, right;
};
void jacobi_svd(Stream& stream, const View& a, const View& values,
                const std::optional<SingularVectors>& vectors, const View& info);

}  // namespace rekindle::ops
