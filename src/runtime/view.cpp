#include "runtime/view.h"

#include <cstdlib>

namespace rekindle {

int64_t product(const Dims& sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) result *= size;
  return result;
}

Dims contiguous_strides(const Dims& sizes) {
  Dims strides = Dims::filled(sizes.size(), 1);
  for (int d = sizes.size() - 1; d > 0; --d) strides[d - 1] = strides[d] * std::max<int64_t>(sizes[d], 1);
  return strides;
}

int64_t View::span() const {
  int64_t result = 1;
  for (int d = 0; d < rank(); ++d) {
    if (sizes[d] == 0) return 0;
    result += (sizes[d] - 1) * std::abs(strides[d]);
  }
  return result;
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (int d = rank() - 1; d >= 0; --d) {
    if (sizes[d] != 1 && strides[d] != expected) return false;
    expected *= sizes[d];
  }
  return true;
}

View View::shifted(int64_t elements) const {
  View result = *this;
  result.address += elements * size_of(dtype);
  return result;
}

View View::selected(int dim, int64_t index) const {
  View result = shifted(index * strides[dim]);
  result.sizes.erase(dim);
  result.strides.erase(dim);
  return result;
}

View View::transposed(int first, int second) const {
  View result = *this;
  std::swap(result.sizes[first], result.sizes[second]);
  std::swap(result.strides[first], result.strides[second]);
  return result;
}

View View::unsqueezed(int dim) const {
  View result = *this;
  result.sizes.insert(dim, 1);
  result.strides.insert(dim, 0);
  return result;
}

View View::expanded(const Dims& shape) const {
  const int added = shape.size() - rank();
  require(added >= 0, "cannot broadcast ", sizes, " to ", shape);
  View result{address, dtype, shape, Dims::filled(shape.size(), 0)};
  for (int d = 0; d < rank(); ++d) {
    require(sizes[d] == 1 || sizes[d] == shape[added + d], "cannot broadcast ", sizes, " to ", shape);
    if (sizes[d] == shape[added + d]) result.strides[added + d] = strides[d];
  }
  return result;
}

}  // namespace rekindle
