#include "ops/matmul/matmul.h"

#include "ops/matmul/contraction.h"

namespace rekindle::ops {

Dims matmul_shape(const Dims& a, const Dims& b) {
  const int rank = a.size();
  const bool match =
      (rank == 2 || rank == 3) && b.size() == rank && a.back() == b[rank - 2] && (rank == 2 || a[0] == b[0]);
  require(match, "matmul: the shapes ", a, " and ", b, " cannot be multiplied");
  Dims shape = a;
  shape.back() = b.back();
  return shape;
}

void matmul(Stream& stream, const View& out, const View& a, const View& b, const std::optional<View>& addend,
            const Scalar& alpha, const Scalar& beta) {
  const Dims shape = matmul_shape(a.sizes, b.sizes);
  require(out.sizes == shape, "matmul: the output has the shape ", out.sizes, ", not ", shape);
  Contraction job;
  job.a = a;
  job.b = b;
  job.out = out;
  job.alpha = alpha;
  job.beta = beta;
  if (addend && !beta.is_zero()) job.addend = addend->expanded(shape);
  const Dims extra = job.addend ? job.addend->strides : Dims::filled(shape.size(), 0);
  const int row = shape.size() - 2, column = row + 1;
  if (row == 1) job.batch = {shape[0], a.strides[0], b.strides[0], out.strides[0], extra[0]};
  job.rows = {{shape[row], a.strides[row], 0, out.strides[row], extra[row]}};
  job.columns = {{shape[column], 0, b.strides[column], out.strides[column], extra[column]}};
  job.depth = {{alpha.is_zero() ? 0 : a.sizes[column], a.strides[column], b.strides[row]}};
  contract(stream, job);
}

}  // namespace rekindle::ops
