// ONNX's own attention, and that which exporters spell out.
#include "onnx/attention_pattern.h"
#include "onnx/mapping.h"
#include "onnx/ops/attending.h"

namespace rekindle::onnx {
namespace {

Results attention(const Call& call) {
  const bool has_heads = call[0].rank() == 4;
  const auto heads_of = [&](int place, const char* count, const Tensor& past = {}) {
    return after_past(past, has_heads ? call[place] : split_heads(call[place], call->integer(count)));
  };
  Attending job(heads_of(0, "q_num_heads"), heads_of(1, "kv_num_heads", call[4]),
                heads_of(2, "kv_num_heads", call[5]), call->real("scale", 0));
  job.cap = call->real("softcap", 0);
  if (const Tensor mask = call[3]) {
    const Tensor bias =
        mask.dtype() == Dtype::b8 ? where(mask, 0.0, -HUGE_VAL) : cast(mask, job.query.dtype());
    job.add_bias(pad(bias, {0}, {job.key.size(2) - mask.size(-1)}, -HUGE_VAL));
  }
  if (call[6]) job.allow_first(call[6]);
  const Tensor offset = call[4] ? call[4].size(2) : call[6] ? call[6] - job.query.size(2) : 0;
  if (call->flag("is_causal")) job.look_only_back(offset);
  if (const int64_t left = call->integer("left_window_size", -1); left >= 0)
    job.allow(-left <= job.distances(offset));
  if (const int64_t right = call->integer("right_window_size", -1); right >= 0)
    job.allow(job.distances(offset) <= right);
  Tensors results{has_heads ? job.output() : merge_heads(job.output()), job.key, job.value};
  if (call->has_output(3))
    results.push_back(cast(job.stages().at(call->integer("qk_matmul_output_mode", 0)), job.query.dtype()));
  return results;
}

Results rotary_embedding(const Call& call) {
  const bool has_heads = call[0].rank() == 4;
  const auto angles = [&](const Tensor& table) { return call[3] ? take(table, 0, call[3]) : table; };
  const Tensor x = has_heads ? call[0] : split_heads(call[0], call->integer("num_heads"));
  const Tensor turned = rotate(call.node, x, angles(call[1]), angles(call[2]));
  return has_heads ? turned : merge_heads(turned);
}

// The kernel gives NaN for a query with a NaN among its weights, and the guard makes all of those zero.
Tensor as_guarded(const Tensor& output, const Tensor& value) {
  return where(equal(output, output), output, reduce("sum", value * 0.0, {2}, true));
}

// Absent unless the fused kernel does the same.
Tensor fused(const Call& call) {
  Tensor query = call[0], key = call[1], value = call[2];
  const int rank = query.rank();
  if ((rank != 3 && rank != 4) || key.rank() != rank || value.rank() != rank ||
      (call[3] && call[3].rank() > rank))
    return {};
  if (const int64_t axis = call->integer("axis"); axis != -1 && axis != rank - 1) return {};
  Number scale = 1.0;
  for (int place = 4; place < 8; ++place) {
    if (!call[place]) continue;
    const std::optional<Number> factor = call[place].number();
    if (!factor || call[place].rank() > rank) return {};
    scale = place < 7 ? scale * *factor : scale / *factor;
  }
  const Shape scores = joined(query.sizes(0, rank - 1), {key.size(-1)}),
              widest = call[3] ? broadcast(scores, call[3].shape()) : scores;
  for (int d = 0; d < rank; ++d) {
    if (!holds(widest[d] == scores[d])) return {};
    if (d < rank - 2 && !(holds(key.size(d) == scores[d]) && holds(value.size(d) == scores[d]))) return {};
  }
  if (!std::isnormal(scale.now().real())) return {};
  for (Tensor* operand : {&query, &key, &value}) *operand = rank == 3 ? unsqueeze(*operand, 0) : *operand;
  Attending job(query, transpose(key), value, scale);
  job.add_bias(call[3]);
  if (!job.suits_one_kernel()) return {};
  Tensor output = job.output();
  if (call->flag("guarded")) {
    output = as_guarded(output, value);
  } else if (call[3]) {  // where the kernel gives zeros, a bare Softmax gives NaN
    output = where(hides_every_key(call[3]), NAN, output);
  }
  return rank == 3 ? select(output, 0, 0) : output;
}

Results spelled_out(const Call& call) {
  const Tensor result = fused(call);
  return result ? result : translate(call->graph("nodes"), {}, &call.scope)[0];
}

const MappingTable attentions{
    {"Attention",
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision "
     "left_window_size right_window_size",
     attention},
    {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding},
    {joined_attention, "axis guarded nodes", spelled_out},
};

}  // namespace
}  // namespace rekindle::onnx
