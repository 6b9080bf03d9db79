#include "onnx/ops/attending.h"

#include "ops/attention/attention.h"

namespace rekindle::onnx {
namespace {

Tensor for_each_query_head(const Tensor& shared, const Tensor& query) {
  return repeat(shared, 1, query.size(1) / shared.size(1));
}

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads) {
  return transpose(split_axis(x, 2, {heads, x.size(2) / heads}), 1, 2);
}

Tensor merge_heads(const Tensor& x) { return merge_axes(transpose(x, 1, 2), 2, 4); }

Tensor after_past(const Tensor& past, const Tensor& fresh) {
  return past ? concatenate({past, fresh}, 2) : fresh;
}

Tensor hides_every_key(const Tensor& scores) {
  return equal(scores.rank() > 0 ? reduce("max", scores, {-1}, true) : scores, -HUGE_VAL);
}

Attending::Attending(Tensor queries, Tensor keys, Tensor values, const Number& given_scale)
    : query(std::move(queries)),
      key(std::move(keys)),
      value(std::move(values)),
      scale(given_scale.is_always(0) ? Number::apply("pow", {query.size(3), -0.5}) : given_scale) {}

void Attending::add_bias(const Tensor& addend) {
  if (addend) bias = bias ? widened(bias) + addend : addend;
}

void Attending::allow(const Tensor& is_seen, double penalty) { add_bias(where(is_seen, 0.0, penalty)); }

Tensor Attending::distances(const Tensor& offset) const {
  return arange(key.size(2)) - unsqueeze(arange(query.size(2)), 1) - along(offset, 0, 4);
}

void Attending::look_only_back(const Tensor& offset) {
  const std::optional<Number> known = offset.number();
  is_causal = known && allows(*known == 0);
  if (!is_causal) allow(distances(offset) <= 0);
}

void Attending::allow_first(const Tensor& counts, double penalty) {
  allow(arange(key.size(2)) < along(counts, 0, 4), penalty);
}

bool Attending::suits_one_kernel() const {
  return cap == 0 && computed_as(query.dtype()) == Dtype::f32 && value.dtype() == query.dtype() &&
         !is_empty(query) && !is_empty(value) &&
         holds(larger(query.size(3), value.size(3)) <= ops::max_attention_width);
}

Tensors Attending::stages() const {
  const Tensor scaled = matmul(widened(query) * scale, transpose(widened(for_each_query_head(key, query))));
  const Tensor capped = cap != 0 ? pointwise("tanh", {scaled / cap}) * cap : scaled;
  Tensor biased = plus(capped, bias);
  if (is_causal) biased = where(distances(0) <= 0, biased, -HUGE_VAL);
  return {scaled, capped, biased, where(hides_every_key(biased), 0, softmax(biased, 3))};
}

Tensor Attending::output() const {
  if (suits_one_kernel())
    return add({"attention", {query, key, value, bias}, {{"scale", scale}, {"causal", is_causal ? 1 : 0}}});
  return cast(matmul(cast(stages()[3], value.dtype()), for_each_query_head(value, query)), query.dtype());
}

Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved) {
  const Number& pairs = cosines.size(-1);
  const Tensor first = slice(x, 3, 0, interleaved ? 2 * pairs : pairs, interleaved ? 2 : 1);
  const Tensor second = slice(x, 3, interleaved ? 1 : pairs, 2 * pairs, interleaved ? 2 : 1);
  const Tensor cosine = unsqueeze(cosines, -3), sine = unsqueeze(sines, -3);
  const Tensors turned{first * cosine - second * sine, first * sine + second * cosine};
  return concatenate(
      {merge_axes(stack(turned, interleaved ? 4 : 3), 3, 5), slice(x, 3, 2 * pairs, INT64_MAX)}, 3);
}

Tensor rotate(const Node& node, const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  const int64_t features = node.integer("rotary_embedding_dim", 0);
  const Number pairs = (features > 0 ? features : x.size(3)) / 2;
  return rotate(x, slice(cosines, -1, 0, pairs), slice(sines, -1, 0, pairs), node.flag("interleaved"));
}

}  // namespace rekindle::onnx
