// What the launches of this family declare alike.
#pragma once

#include "ops/norm/norm.h"
#include "runtime/launch.h"

namespace rekindle::ops {

// An absent tensor is passed as an empty one, so that one kernel serves with and without it.
inline View or_empty(const OptionalView& view, Dtype dtype) {
  return view ? *view : View::contiguous(0, dtype, {0});
}

// The strides of a contiguous tensor that has only the dimensions `dims` of a shape.
inline Dims strides_along(const Dims& sizes, DimSet dims) {
  Dims strides = contiguous_strides(reduced_shape(sizes, ~dims));
  for (int d = 0; d < sizes.size(); ++d) {
    if ((dims >> d & 1) == 0) strides.insert(d, 0);
  }
  return strides;
}

inline Launch& declare_input(Launch& launch, const View& input) {
  if (!is_floating(input.dtype))
    fail(ErrorKind::unsupported, "normalization is not implemented for '", input.dtype, "'");
  return launch.type("T", computed_as(input.dtype)).input("input", input);
}

// For statistics.kernel. An empty mean counts as zero.
inline Launch& declare_statistics(Launch& launch, const Statistics& statistics) {
  launch.input("means", statistics.mean)
      .input("spreads", statistics.spread)
      .flag("centered", statistics.mean.count() > 0);
  launch.flag("is_variance", statistics.epsilon.has_value());
  return launch.scalar("epsilon", statistics.spread.dtype, statistics.epsilon.value_or(0));
}

inline Launch& declare_parameters(Launch& launch, const OptionalView& weight, const OptionalView& bias,
                                  Dtype otherwise) {
  const Dtype dtype = weight ? weight->dtype : bias ? bias->dtype : otherwise;
  launch.input("weight", or_empty(weight, dtype)).flag("has_weight", weight.has_value());
  return launch.input("bias", or_empty(bias, dtype)).flag("has_bias", bias.has_value());
}

}  // namespace rekindle::ops
