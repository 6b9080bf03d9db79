// What the operators that gather and scatter share.
#pragma once

#include <ATen/Context.h>
#include <ATen/native/ReductionType.h>

#include "ops/index/accumulate.h"
#include "torch/tensors.h"

namespace rekindle::adapter {

inline ops::Places elements_at(const ops::IndexRule& rule, const Tensor& tensor, int64_t dim,
                               const Tensor& index) {
  return ops::Places::of_elements(rule, view_of(tensor),
                                  static_cast<int>(c10::maybe_wrap_dim(dim, tensor.dim())), view_of(index));
}

inline ops::Places slices_at(const ops::IndexRule& rule, const Tensor& tensor, int64_t dim,
                             const Tensor& index) {
  return ops::Places::of_slices(rule, view_of(tensor),
                                static_cast<int>(c10::maybe_wrap_dim(dim, tensor.dim())), view_of(index));
}

inline ops::Combine combine_of(at::native::ReductionType reduction) {
  switch (reduction) {  // clang-format off
    case at::native::ReductionType::MAX: return ops::Combine::maximum;
    case at::native::ReductionType::MIN: return ops::Combine::minimum;
    case at::native::ReductionType::MEAN: return ops::Combine::mean;
    case at::native::ReductionType::PROD: return ops::Combine::product;
    default: return ops::Combine::sum;
  }  // clang-format on
}

// Scatters, in an order that is fixed if the user has asked for deterministic algorithms.
inline void write_to(const ops::Places& places, const Tensor& source,
                     ops::Combine combine = ops::Combine::last, bool include_self = true) {
  const bool deterministic = at::globalContext().deterministicAlgorithms();
  if (combine == ops::Combine::last && !deterministic)
    return ops::scatter(stream_of(source), places, view_of(source));
  ops::accumulate(stream_of(source), places, view_of(source), {combine, include_self, deterministic});
}

// The number as a 0-dimensional tensor that suits `like`. Raises if it does not fit the dtype.
inline Tensor number_like(const Tensor& like, const at::Scalar& number) {
  return new_tensor({}, like.options()).fill_(number);
}

}  // namespace rekindle::adapter
