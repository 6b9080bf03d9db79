// What the many forms of attention share. Tensors are [batch, heads, length, width].
#pragma once

#include <cmath>

#include "onnx/description.h"
#include "onnx/trace/algebra.h"

namespace rekindle::onnx {

// Of [batch, length, heads * width], and back.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor merge_heads(const Tensor& x);

// Keys or values, behind the cached ones if there are any.
Tensor after_past(const Tensor& past, const Tensor& fresh);

// For each query, of its scores or of what is added to them.
Tensor hides_every_key(const Tensor& scores);

// A query that sees no key gives zeros.
struct Attending {
  // With zero, the scale is the reciprocal of the width's root.
  Attending(Tensor queries, Tensor keys, Tensor values, const Number& given_scale);

  void add_bias(const Tensor& addend);
  // Adds `penalty` to the other scores.
  void allow(const Tensor& is_seen, double penalty = -HUGE_VAL);
  // The first query stands at the key `offset`, which is a number or has one for each batch.
  void look_only_back(const Tensor& offset);
  // By how many positions each key lies after each query.
  Tensor distances(const Tensor& offset) const;
  // Hides the keys from each batch's count on.
  void allow_first(const Tensor& counts, double penalty = -HUGE_VAL);

  bool suits_one_kernel() const;
  // The scaled scores, those capped, those with the bias, and the weights.
  Tensors stages() const;
  Tensor output() const;

  Tensor query, key, value, bias;
  Number scale;
  double cap = 0;
  bool is_causal = false;
};

// Turns pairs of the first features. `cosines` and `sines` are [batch, length, pairs], or broadcast to that.
Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved);
// For either RotaryEmbedding, whose angles may be more than it uses.
Tensor rotate(const Node& node, const Tensor& x, const Tensor& cosines, const Tensor& sines);

}  // namespace rekindle::onnx
