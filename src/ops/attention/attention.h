#pragma once

#include <optional>

#include "ops/pointwise/pointwise.h"

namespace rekindle::ops {

constexpr int max_attention_width = 256;

// Scaled dot-product attention, in memory that is linear in the lengths. Tensors are [batch, heads, length,
// width], with any strides, in float32, float16 or bfloat16. Neighbouring query heads may share a head of
// keys and values. A query that sees no key gives zeros.
struct Attention {
  View query, key, value;
  std::optional<View> mask;  // is added to the scores, and broadcasts to [batch, heads, queries, keys]
  double scale = 1;
  bool causal = false;  // a query sees no key of a later position
  double dropout = 0;
  RandomState random;

  // A jagged batch is one of size 1, whose positions are divided into sequences that do not see each other.
  // Positions outside of them get zeros.
  struct Sequences {
    View spans;  // contiguous [sequences, 4]: the first query, their count, and the same for the keys
    int64_t most_queries, most_keys;
  };
  std::optional<Sequences> sequences{};

  // Checks the arguments.
  Dims output_shape() const;

  // `logsumexp` is contiguous float32, [batch, heads, queries].
  void forward(Stream& stream, const View& output, const View& logsumexp) const;

  struct Gradients {
    View query, key, value;
  };
  void backward(Stream& stream, const Gradients& gradients, const View& output_gradient, const View& output,
                const View& logsumexp) const;

  int64_t all_heads() const { return query.sizes[0] * query.sizes[1]; }
  int64_t sharing() const { return query.sizes[1] / key.sizes[1]; }
  int64_t queries() const { return query.sizes[2]; }
  int64_t keys() const { return key.sizes[2]; }
  int64_t most_queries() const { return sequences ? sequences->most_queries : queries(); }
  int64_t most_keys() const { return sequences ? sequences->most_keys : keys(); }
  int64_t keys_seen(int64_t end_query) const { return causal ? std::min(keys(), end_query) : keys(); }
};

// Fills `sequences.spans` from [4, sequences] bounds: the queries' starts and ends, and the keys'. Sequences
// that overlap, are out of order, or exceed a length are a fault, and become empty.
void check_spans(Stream& stream, const Attention::Sequences& sequences, const View& bounds, int64_t queries,
                 int64_t keys);

}  // namespace rekindle::ops
