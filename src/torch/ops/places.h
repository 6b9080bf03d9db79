// What the operators that gather and scatter share.
#pragma once

#include <ATen/Context.h>
#include <ATen/native/ReductionType.h>

#include "ops/index/accumulate.h"
#include "ops/index/rules.h"
#include "torch/dispatch/numbers.h"

namespace rekindle::adapter {

inline ops::Places elements_at(const ops::IndexRule& rule, const Tensor& tensor, int64_t dim,
                               const Tensor& index) {
  return ops::Places::of_elements(rule, movable_view_of(tensor),
                                  static_cast<int>(c10::maybe_wrap_dim(dim, tensor.dim())), view_of(index));
}

inline ops::Places slices_at(const ops::IndexRule& rule, const Tensor& tensor, int64_t dim,
                             const Tensor& index) {
  return ops::Places::of_slices(rule, movable_view_of(tensor),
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

// Of several plain writes to one place any may win, unless the user has asked for deterministic algorithms.
inline void write_to(const ops::Places& places, const Tensor& source,
                     ops::Combine combine = ops::Combine::last, bool include_self = true) {
  const bool overwrites = combine == ops::Combine::last;
  const View values = overwrites ? movable_view_of(source) : view_of(source);
  if (overwrites && !at::globalContext().deterministicAlgorithms())
    return ops::scatter(stream_of(source), places, values);
  ops::accumulate(stream_of(source), places, values, {combine, include_self});
}

// The number as a 0-dimensional tensor that suits `like`. Raises if it does not fit the dtype.
inline Tensor number_like(const Tensor& like, const at::Scalar& number) {
  const c10::ScalarType type = like.scalar_type();
  return new_tensor({}, like.options()).fill_(c10::isFloat8Type(type) ? number : held_by(type, number));
}

}  // namespace rekindle::adapter
