#pragma once

#include <string_view>

#include "runtime/view.h"

namespace rekindle::model {

struct TensorType {
  Dtype dtype;
  Dims sizes;

  int64_t bytes() const { return product(sizes) * size_of(dtype); }
  bool operator==(const TensorType& other) const { return dtype == other.dtype && sizes == other.sizes; }
};

std::ostream& operator<<(std::ostream& out, const TensorType& type);

// A tensor in the host's memory, little-endian and without gaps. It owns nothing.
struct HostTensor {
  TensorType type;
  std::string_view bytes;
};

// The dtypes that a model computes in, in the order of the public ElementType.
constexpr std::array<Dtype, 10> model_dtypes{Dtype::b8,  Dtype::u8,  Dtype::i8,   Dtype::i16, Dtype::i32,
                                             Dtype::i64, Dtype::f16, Dtype::bf16, Dtype::f32, Dtype::f64};

Dtype dtype_named(std::string_view name);
// Between its nodes, a model may also hold complex numbers.
Dtype inner_dtype_named(std::string_view name);

// Raises unless every size is at least `least`, and the shape is within the limits.
void check_shape(const Dims& sizes, int64_t least = 1);

}  // namespace rekindle::model
