// What torch's jagged tensors need of a device, and the operators behind python/rekindle/_wrappers/jagged.py.
#include <ATen/ops/scalar_tensor.h>
#include <torch/library.h>

#include <cmath>

#include "ops/attention/attention.h"
#include "ops/sparse/jagged.h"
#include "ops/sparse/keys.h"
#include "torch/device/generator.h"
#include "torch/device/versions.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

#if REKINDLE_TORCH_SINCE(2, 5)
const Tensor& only_offsets(at::TensorList offsets) {
  TORCH_CHECK(offsets.size() == 1 && offsets[0].dim() == 1 && offsets[0].numel() > 0,
              "A jagged tensor has one jagged dimension, with a vector of offsets");
  return offsets[0];
}

// Reductions pad integers with numbers at or past their ends.
Scalar padding_in(Dtype dtype, double padding) {
  if (!is_integer(dtype) || dtype == Dtype::b8) return padding;
  const auto highest =
      static_cast<int64_t>(~uint64_t{0} >> std::max(64 - traits(dtype).bits + (is_signed(dtype) ? 1 : 0), 1));
  const int64_t lowest = is_signed(dtype) ? -highest - 1 : 0;
  if (padding >= static_cast<double>(highest)) return highest;
  return padding <= static_cast<double>(lowest) ? Scalar(lowest) : Scalar(padding);
}

Tensor jagged_to_padded(const Tensor& values, at::TensorList offsets, c10::IntArrayRef max_lengths,
                        double padding) {
  const Tensor& starts = only_offsets(offsets);
  TORCH_CHECK(max_lengths.size() == 1 && values.dim() > 0,
              "A jagged tensor has one jagged dimension, with one greatest length");
  c10::DimVector shape{starts.numel() - 1, max_lengths[0]};
  shape.append(values.sizes().begin() + 1, values.sizes().end());
  const int64_t width = c10::multiply_integers(values.sizes().slice(1));
  const Tensor rows = values.contiguous().view({values.size(0), width}),
               padded = new_tensor({shape[0], shape[1], width}, values.options());
  ops::pad_sequences(stream_of(values), view_of(padded), view_of(rows), view_of(starts),
                     padding_in(dtype_of(values), padding));
  return padded.view(shape);
}

Tensor padded_to_jagged(const Tensor& padded, at::TensorList offsets, std::optional<int64_t> total) {
  const Tensor& starts = only_offsets(offsets);
  TORCH_CHECK(padded.dim() >= 2, "A padded batch has at least two dimensions, but got the shape ",
              padded.sizes());
  c10::DimVector shape(padded.sizes().slice(1));
  shape[0] = total ? *total : starts[-1].item<int64_t>();
  const int64_t width = c10::multiply_integers(padded.sizes().slice(2));
  const Tensor batch = padded.reshape({padded.size(0), padded.size(1), width}),
               rows = new_tensor({shape[0], width}, padded.options());
  ops::join_sequences(stream_of(padded), view_of(rows), view_of(batch), view_of(starts));
  return rows.view(shape);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("_jagged_to_padded_dense_forward", jagged_to_padded);
  m.impl("_padded_dense_to_jagged_forward", padded_to_jagged);
}
#endif

// -1 for a row in no sequence.
Tensor sequence_numbers(const Tensor& offsets, int64_t rows) {
  TORCH_CHECK(offsets.dim() == 1, "A jagged tensor's offsets are a vector");
  Tensor numbers = new_tensor({rows}, offsets.options().dtype(at::kLong));
  ops::expand_offsets(stream_of(offsets), view_of(numbers).unsqueezed(0), view_of(offsets).unsqueezed(0),
                      ops::Coverage::some);
  return numbers;
}

// Its tensors are [positions, heads, width].
struct JaggedAttention {
  JaggedAttention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bounds,
                  c10::IntArrayRef longest, double dropout, bool causal, std::optional<double> scale)
      : spans(stream_of(query), ops::key_dtype(std::max(query.size(0), key.size(0))), {bounds.size(-1), 4}),
        job{batch_of(query),
            batch_of(key),
            batch_of(value),
            std::nullopt,
            scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1)))),
            causal,
            dropout,
            {}} {
    TORCH_CHECK(longest.size() == 2,
                "Jagged attention takes the greatest lengths of the queries and of the keys");
    job.sequences = {spans, std::clamp<int64_t>(longest[0], 1, query.size(0)),
                     std::clamp<int64_t>(longest[1], 1, key.size(0))};
    job.output_shape();
    ops::check_spans(stream_of(query), *job.sequences, view_of(bounds), query.size(0), key.size(0));
  }

  static View batch_of(const Tensor& tensor) {
    TORCH_CHECK(tensor.dim() == 3 && tensor.numel() > 0,
                "Jagged attention takes [positions, heads, width], but got ", tensor.sizes());
    return view_of(tensor).transposed(0, 1).unsqueezed(0);
  }

  const Scratch spans;
  ops::Attention job;
};

using Tensors4 = std::tuple<Tensor, Tensor, Tensor, Tensor>;
using Tensors3 = std::tuple<Tensor, Tensor, Tensor>;

// The output, the logsumexp, and the two words of the random state.
Tensors4 attention_results(const Tensor& query, const Tensor& value, std::array<int64_t, 2> words) {
  return {new_tensor({query.size(0), query.size(1), value.size(2)}, query.options()),
          new_tensor({1, query.size(1), query.size(0)}, query.options().dtype(at::kFloat)),
          at::scalar_tensor(words[0], at::kLong), at::scalar_tensor(words[1], at::kLong)};
}

Tensors4 jagged_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bounds,
                          c10::IntArrayRef longest, double dropout, bool causal,
                          std::optional<double> scale) {
  JaggedAttention attention(query, key, value, bounds, longest, dropout, causal, scale);
  if (dropout > 0) attention.job.random = next_random_state(std::nullopt, query.device());
  Tensors4 results = attention_results(query, value, words_of(attention.job.random));
  attention.job.forward(stream_of(query), JaggedAttention::batch_of(std::get<0>(results)),
                        view_of(std::get<1>(results)));
  return results;
}

Tensors3 jagged_attention_backward(const Tensor& gradient, const Tensor& output, const Tensor& logsumexp,
                                   const Tensor& seed, const Tensor& offset, const Tensor& query,
                                   const Tensor& key, const Tensor& value, const Tensor& bounds,
                                   c10::IntArrayRef longest, double dropout, bool causal,
                                   std::optional<double> scale) {
  JaggedAttention attention(query, key, value, bounds, longest, dropout, causal, scale);
  attention.job.random = random_state_from(seed.item<int64_t>(), offset.item<int64_t>());
  const auto batch = JaggedAttention::batch_of;
  const auto like = [](const Tensor& input) { return new_tensor(input.sizes(), input.options()); };
  const Tensor of_query = like(query), of_key = like(key), of_value = like(value),
               given = gradient.contiguous();
  attention.job.backward(stream_of(query), {batch(of_query), batch(of_key), batch(of_value)}, batch(given),
                         batch(output), view_of(logsumexp));
  return {of_query, of_key, of_value};
}

#define REKINDLE_JAGGED_ATTENTION                                                                         \
  "Tensor query, Tensor key, Tensor value, Tensor bounds, SymInt[] longest, float dropout, bool causal, " \
  "float? scale"

TORCH_LIBRARY_FRAGMENT(rekindle, m) {
  m.def("sequence_numbers(Tensor offsets, SymInt rows) -> Tensor");
  m.def("jagged_attention(" REKINDLE_JAGGED_ATTENTION ") -> (Tensor, Tensor, Tensor, Tensor)",
        {at::Tag::nondeterministic_seeded});
  m.def(
      "jagged_attention_backward(Tensor gradient, Tensor output, Tensor logsumexp, Tensor seed, Tensor "
      "offset, " REKINDLE_JAGGED_ATTENTION ") -> (Tensor, Tensor, Tensor)");
}

TORCH_LIBRARY_IMPL(rekindle, PrivateUse1, m) {
  m.impl("sequence_numbers", sequence_numbers);
  m.impl("jagged_attention", jagged_attention);
  m.impl("jagged_attention_backward", jagged_attention_backward);
}

}  // namespace
}  // namespace rekindle::adapter
