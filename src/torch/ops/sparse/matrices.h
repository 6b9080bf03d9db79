// A sparse matrix as the terms of a product. A batch is one matrix, with its members along the diagonal.
#pragma once

#include "torch/ops/sparse/entries.h"

namespace rekindle::adapter {

class SparseMatrix {
 public:
  explicit SparseMatrix(const Tensor& sparse);

  SparseMatrix transposed() const;
  // out += alpha * this @ dense, or with `adds` false into the zeros of `out`. Both are matrices.
  void multiply(const Tensor& out, const Tensor& dense, const at::Scalar& alpha, bool adds) const;
  // The elements of left @ right.T at the entries.
  Tensor sample(const Tensor& left, const Tensor& right) const;

  Tensor rows, columns, values;

 private:
  bool rows_rise_ = false, columns_rise_ = false;
};

// Of two matrices in any sparse layouts.
Entries sparse_by_sparse(const Tensor& left, const Tensor& right);

}  // namespace rekindle::adapter
