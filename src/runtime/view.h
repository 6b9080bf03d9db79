#pragma once

#include "base/fixed_vector.h"
#include "runtime/address.h"
#include "runtime/dtype.h"

namespace rekindle {

constexpr int max_rank = 26;  // torch.cuda's 25, and one that an operator may add
using Dims = FixedVector<int64_t, max_rank>;

int64_t product(const Dims& sizes);
Dims contiguous_strides(const Dims& sizes);

// Device memory seen as a tensor. It owns nothing. Strides count elements, and may be zero or negative.
struct View {
  Address address = 0;
  Dtype dtype = Dtype::f32;
  Dims sizes, strides;

  static View contiguous(Address address, Dtype dtype, const Dims& sizes) {
    return {address, dtype, sizes, contiguous_strides(sizes)};
  }

  int rank() const { return sizes.size(); }
  int64_t count() const { return product(sizes); }
  // One more than the greatest distance between two elements.
  int64_t span() const;
  bool is_contiguous() const;
  // Whether the element `offset` past the first can start a quad.
  bool is_quad_aligned(int64_t offset = 0) const {
    return (static_cast<int64_t>(address) / size_of(dtype) + offset) % 4 == 0;
  }

  View shifted(int64_t elements) const;
  View selected(int dim, int64_t index) const;
  View transposed(int first, int second) const;
  View unsqueezed(int dim) const;
  // Broadcasts by NumPy's rule.
  View expanded(const Dims& shape) const;
};

}  // namespace rekindle
