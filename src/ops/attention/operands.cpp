#include "ops/attention/operands.h"

#include <cmath>

namespace rekindle::ops {
namespace {

const FaultSite bad_span(
    ErrorKind::runtime,
    "attention: sequence {value} of a jagged tensor overlaps the next, leaves its {bound} "
    "positions, or is longer than its max_seqlen");

bool is_computed_as_float(const View& view) { return computed_as(view.dtype) == Dtype::f32; }

}  // namespace

bool has_quads(const View& view) {
  bool aligned = view.is_quad_aligned() && view.sizes.back() % 4 == 0 && view.strides.back() == 1;
  for (int d = 0; d < view.rank() - 1; ++d)
    aligned = aligned && (view.sizes[d] == 1 || view.strides[d] % 4 == 0);
  return aligned;
}

Dims Attention::output_shape() const {
  const Dims &q = query.sizes, &k = key.sizes, &v = value.sizes;
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && k == Dims{q[0], v[1], v[2], q[3]} &&
              v[0] == q[0] && query.count() > 0 && value.count() > 0 && q[1] % k[1] == 0,
          "attention: a query ", q, ", a key ", k, " and a value ", v,
          " are empty, or do not match as [batch, heads, length, width]");
  require(std::max(q[3], v[3]) <= max_attention_width, "attention: heads may be ", max_attention_width,
          " wide, but these are ", q[3], " and ", v[3]);
  require(is_computed_as_float(query) && key.dtype == query.dtype && value.dtype == query.dtype &&
              (!mask || is_computed_as_float(*mask)),
          "attention: the query, key and value must share float32, float16 or bfloat16, and a mask must have "
          "one of them");
  require(dropout >= 0 && dropout <= 1, "dropout probability has to be between 0 and 1, but got ", dropout);
  require(dropout == 0 || std::max(all_heads() * queries(), keys()) <= UINT32_MAX,
          "attention: dropout takes at most 2^32 queries and keys");
  require(!sequences || (q[0] == 1 && !mask && sequences->spans.count() > 0),
          "attention: a jagged batch has one tensor of sequences, and no mask");
  return {q[0], q[1], q[2], v[3]};
}

void check_spans(Stream& stream, const Attention::Sequences& sequences, const View& bounds, int64_t queries,
                 int64_t keys) {
  const int64_t count = sequences.spans.sizes[0];
  require(bounds.sizes == Dims{4, count} && is_integer(bounds.dtype),
          "attention: the sequences' bounds have the shape ", bounds.sizes);
  Launch launch(stream, "ops/attention/spans.kernel", "attention_spans");
  launch.output("spans", sequences.spans).read_only("bounds", bounds).indices("strides", bounds.strides);
  launch.index("queries", queries).index("keys", keys).index("most_queries", sequences.most_queries);
  launch.index("most_keys", sequences.most_keys)
      .index("sequences", count)
      .may_fault(bad_span)
      .run_threads(2 * count);
}

void check_attention_results(const Attention& job, const View& output, const View& logsumexp) {
  const Dims shape = job.output_shape();
  require(output.sizes == shape, "attention: the output has the shape ", output.sizes, ", not ", shape);
  require(logsumexp.sizes == Dims{shape[0], shape[1], shape[2]} && logsumexp.dtype == Dtype::f32 &&
              logsumexp.is_contiguous(),
          "attention: the logsumexp must be contiguous float32, with an element for each query");
}

void AttentionOperands::declare_strides(const char* name, const View& view) {
  launch_.indices(name, view.rank() == 4 ? view.unsqueezed(0).strides : view.strides);
}

AttentionOperands& AttentionOperands::input(const char* name, const char* strides_name, const View& view) {
  launch_.read_only(name, view);
  declare_strides(strides_name, view);
  quads_ = quads_ && has_quads(view);
  return *this;
}

AttentionOperands& AttentionOperands::output(const char* name, const char* strides_name, const View& view) {
  launch_.output(name, view);
  declare_strides(strides_name, view);
  quads_ = quads_ && has_quads(view);
  return *this;
}

AttentionOperands& AttentionOperands::shape_of(const Attention& job) {
  const Dims& shape = job.query.sizes;
  launch_.index("heads", shape[1]).index("sharing", job.sharing());
  launch_.index("queries", job.queries()).index("keys", job.keys());
  launch_.index("width", shape[3]).index("value_width", job.value.sizes[3]);
  launch_.scalar("scale", Dtype::f32, job.scale).flag("causal", job.causal);
  if (job.sequences)
    launch_.read_only("spans", job.sequences->spans).index("sequences", job.sequences->spans.sizes[0]);
  return *this;
}

AttentionOperands& AttentionOperands::inputs_of(const Attention& job) {
  const Dims& shape = job.query.sizes;
  shape_of(job).input("query", "query_strides", job.query).input("key", "key_strides", job.key);
  input("value", "value_strides", job.value);
  launch_.define("DROPOUT", job.dropout > 0);
  if (job.mask) {
    launch_.read_only("mask", *job.mask);
    declare_strides("mask_strides", job.mask->expanded({shape[0], shape[1], job.queries(), job.keys()}));
  }
  if (job.dropout > 0) {
    launch_.random(job.random);
    launch_.scalar("threshold", Dtype::i32, static_cast<int64_t>(std::round(job.dropout * (1 << 24))));
    launch_.scalar("kept_scale", Dtype::f32, job.dropout < 1 ? 1 / (1 - job.dropout) : 0.0);
  }
  return *this;
}

}  // namespace rekindle::ops
