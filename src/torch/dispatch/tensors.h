// Translates torch's tensors and numbers into the core's.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/view.h"
#include "torch/device/current.h"

namespace rekindle::adapter {

using at::Tensor;

Dtype stored_dtype_of(c10::ScalarType type);
// Also raises for float8, in which torch has no arithmetic.
Dtype dtype_of(c10::ScalarType type);
c10::ScalarType scalar_type_of(Dtype dtype);
inline Dtype dtype_of(const Tensor& tensor) { return dtype_of(tensor.scalar_type()); }
inline Dims dims_of(c10::IntArrayRef values) { return {values.begin(), values.end()}; }
inline c10::IntArrayRef sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }
// One value for each of `rank` dimensions, from a list that may give one value for all.
Dims per_dimension(c10::IntArrayRef values, int64_t rank);
Scalar scalar_of(const at::Scalar& number);
// The number that a one-element CPU tensor holds.
Scalar host_number(const Tensor& tensor);

// These raise unless the tensor is on a gpu device. The launch checks that it is the same one for all.
Stream& stream_of(const Tensor& tensor);
View view_of(const Tensor& tensor);
// Also takes float8, for kernels that only move, compare or widen elements.
View movable_view_of(const Tensor& tensor);
// Empty for an absent or undefined tensor.
std::optional<View> optional_view_of(const Tensor& tensor);
inline std::optional<View> optional_view_of(const std::optional<Tensor>& tensor) {
  return tensor ? optional_view_of(*tensor) : std::nullopt;
}
inline std::optional<View> optional_view_of(at::OptionalTensorRef tensor) {
  return optional_view_of(tensor.getTensorRef());
}
// The tensor's memory under another dtype of its width, whatever its conjugate and negative bits say.
View raw_view_of(const Tensor& tensor, Dtype dtype);

// While it is set, a device without float64 gives new tensors float32 instead.
inline thread_local bool may_narrow_doubles = false;

// Without the dispatcher's cost. Empty `strides` mean the memory format of `options`.
Tensor new_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options, c10::IntArrayRef strides = {});

}  // namespace rekindle::adapter
