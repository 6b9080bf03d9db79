// The forms of attention that ONNX Runtime's optimizer and model builder write.
#include "onnx/mapping.h"
#include "onnx/ops/attending.h"
#include "onnx/ops/integer_products.h"

namespace rekindle::onnx {
namespace {

// A mask is a count of keys for each batch, those and then the starts, or a flag for each key or score.
void hide_padding(Attending& job, const Call& call, const Tensor& mask) {
  if (!mask) return;
  const double penalty = call->real("mask_filter_value", -10000);
  const Number batch = job.query.size(0);
  if (mask.rank() > 1)
    return job.allow(0 < unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1), penalty);
  if (holds(mask.size(0) == batch)) return job.allow_first(mask, penalty);
  require(holds(mask.size(0) == 2 * batch), "a mask of ", mask.type_now(), " does not suit the batch");
  const Tensor keys = arange(job.key.size(2));
  job.allow((along(slice(mask, 0, batch, INT64_MAX), 0, 4) <= keys) &
                (keys < along(slice(mask, 0, 0, batch), 0, 4)),
            penalty);
}

Tensors attend(const Call& call, const Tensors& operands, const Tensor& mask, const Tensor& bias) {
  Attending job(operands[0], operands[1], operands[2], call->real("scale", 0));
  hide_padding(job, call, mask);
  job.add_bias(bias);
  if (call->flag("unidirectional")) job.look_only_back(job.key.size(2) - job.query.size(2));
  return {merge_heads(job.output()), job.key, job.value};
}

// The projections lie side by side, and the past keys and values on top of each other.
Results attend_to_self(const Call& call, const Tensor& projections, const Tensor& mask, const Tensor& past,
                       const Tensor& bias) {
  const Numbers given = call->list("qkv_hidden_sizes"),
                widths = given.empty() ? Numbers(3, call[1].size(1) / 3) : given;
  Tensors operands;
  Number start = 0;
  for (int i = 0; i < 3; start = start + widths[i++]) {
    const Tensor fresh =
        split_heads(slice(projections, 2, start, start + widths.at(i)), call->integer("num_heads"));
    operands.push_back(i > 0 && past ? after_past(select(past, 0, i - 1), fresh) : fresh);
  }
  const Tensors results = attend(call, operands, mask, bias);
  return Tensors{results[0], call->has_output(1) ? stack({results[1], results[2]}, 0) : Tensor()};
}

Results attention(const Call& call) {
  return attend_to_self(call, plus(matmul(call[0], call[1]), call[2]), call[3], call[4], call[5]);
}

Results quantized_attention(const Call& call) {
  const Tensor sums = cast(integer_product(call[0], call[6], call[1], call[7]), Dtype::f32);
  return attend_to_self(call, cast(sums * (call[3] * call[4]) + call[2], call[2].dtype()), call[5], call[8],
                        {});
}

const char* objection_to_attention(const Node& node) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer")) return "rotation, or a shared buffer";
  return node.op == "com.microsoft.Attention" && node.has_input(3) && node.inputs[3].rank() > 3 ? "its mask"
                                                                                                : nullptr;
}

Results multi_head_attention(const Call& call) {
  Tensors operands;
  Number start = 0;
  for (int i = 0; i < 3; ++i) {
    Tensor x = call[i];
    if (x.rank() == 3) {  // otherwise it is split already, and has its bias
      const Tensor bias = call[3] ? slice(call[3], 0, start, start + x.size(2)) : Tensor();
      start = start + x.size(2);
      x = split_heads(plus(x, bias), call->integer("num_heads"));
    }
    operands.push_back(i > 0 ? after_past(call[5 + i], x) : x);
  }
  return attend(call, operands, call[4], call[5]);
}

const char* objection_to_multi_head(const Node& node) {
  return !node.has_input(2) ? "packed operands" : node.has_output(3) ? "its scores" : nullptr;
}

// A cache of `capacity` positions, in which each batch's fresh ones follow its `filled` ones.
Tensor appended(const Tensor& past, const Tensor& fresh, const Tensor& filled, const Number& capacity) {
  const Tensor places = reshape(arange(capacity), {1, 1, capacity, 1}) - along(filled, 0, 4);
  const Tensor placed = gather(fresh, 2, pointwise("clamp", {places, 0, fresh.size(2) - 1}));
  const Tensor kept = past ? pad(past, {0, 0}, {capacity - past.size(2), 0}) : 0;
  return where(places < 0, kept, where(places < fresh.size(2), placed, 0));
}

Results grouped_query_attention(const Call& call) {
  const int64_t heads = call->integer("num_heads"), shared = call->integer("kv_num_heads");
  const Tensor all = split_heads(call[0], call[1] ? heads : heads + 2 * shared);
  const auto operand = [&](int place) {
    return call[1] ? split_heads(call[place], shared)
                   : slice(all, 1, heads + (place - 1) * shared, heads + place * shared);
  };
  Tensor query = slice(all, 1, 0, heads), key = operand(1);
  const Number length = query.size(2), total = read_one(call[6]);
  const Tensor counts = reshape(call[5], {query.size(0)}) + 1;
  // A prompt starts at the first key, and may be padded on the right.
  const Tensor filled = holds(length == total) ? full({query.size(0)}, Dtype::i32, 0) : counts - length;
  if (call->flag("do_rotary")) {
    const Tensor positions = unsqueeze(filled, 1) + arange(length);
    for (Tensor* turned : {&query, &key})
      *turned = rotate(*turned, take(call[7], 0, positions), take(call[8], 0, positions),
                       call->flag("rotary_interleaved"));
  }
  const Number capacity = call[3] ? larger(call[3].size(2), total) : total;
  const Tensor keys = appended(call[3], key, filled, capacity),
               values = appended(call[4], operand(2), filled, capacity);
  Attending job(query, slice(keys, 2, 0, total), slice(values, 2, 0, total), call->real("scale", 0));
  job.cap = call->real("softcap", 0);
  job.look_only_back(filled);
  job.allow_first(counts);
  return Tensors{merge_heads(job.output()), keys, values};
}

const char* objection_to_grouped(const Node& node) {
  if (node.integer("local_window_size", -1) >= 0 || node.flag("sliding_window_cache"))
    return "a sliding window";
  if (node.integer("smooth_softmax", 0) > 0 || node.integer("causal", 1) == 0) return "its form of softmax";
  if (node.has_input(3) && node.inputs[3].dtype != node.inputs[0].dtype) return "a quantized cache";
  return node.has_output(3) ? "its scores" : nullptr;
}

Results rotary_embedding(const Call& call) {
  const bool has_heads = call[0].rank() == 4;
  const int64_t given = call->integer("num_heads", 0);
  const Tensor x =
      has_heads ? call[0]
                : split_heads(call[0], given > 0 ? given : fixed(call[0].size(2) / (2 * call[2].size(1))));
  const Tensor positions = call[1].rank() == 2 ? call[1] : arange(x.size(2)) + reshape(call[1], {1, 1});
  const Tensor turned = rotate(call.node, x, take(call[2], 0, positions), take(call[3], 0, positions));
  return has_heads ? turned : merge_heads(turned);
}

#define SELF "num_heads scale unidirectional mask_filter_value do_rotary past_present_share_buffer"

const MappingTable attentions{
    {"com.microsoft.Attention", SELF " qkv_hidden_sizes rotary_embedding_dim", attention,
     objection_to_attention, 6},
    {"com.microsoft.QAttention", SELF, quantized_attention, objection_to_attention, 9},
    {"com.microsoft.MultiHeadAttention", "num_heads scale unidirectional mask_filter_value",
     multi_head_attention, objection_to_multi_head, 8},
    {"com.microsoft.GroupQueryAttention",
     "num_heads kv_num_heads scale softcap do_rotary rotary_interleaved local_window_size smooth_softmax "
     "qk_output causal sliding_window_cache k_quant_type v_quant_type kv_cache_bit_width "
     "qk_norm_epsilon q_norm_epsilon k_norm_epsilon",
     grouped_query_attention, objection_to_grouped, 9},
    {"com.microsoft.RotaryEmbedding", "interleaved num_heads rotary_embedding_dim scale is_packed_batching",
     rotary_embedding,
     [](const Node& node) {
       return node.flag("is_packed_batching") || node.real("scale", 1) != 1 ? "packing or a scale" : nullptr;
     }},
};

}  // namespace
}  // namespace rekindle::onnx
