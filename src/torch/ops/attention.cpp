// Fused attention. Its results are laid out as torch's meta kernels say, so that traced programs agree.
#include "ops/attention/attention.h"

#include <ATen/ExpandUtils.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/scalar_tensor.h>

#include <cmath>

#include "torch/device/generator.h"
#include "torch/ops/attention.generated.h"

namespace rekindle::adapter {
namespace {

ops::Attention attention_of(const Tensor& query, const Tensor& key, const Tensor& value,
                            const std::optional<Tensor>& mask, double dropout, bool causal,
                            std::optional<double> scale) {
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  return {view_of(query), view_of(key), view_of(value), optional_view_of(mask), factor, causal, dropout, {}};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> gradients_of(ops::Attention& attention,
                                                        const std::array<Tensor, 3>& results,
                                                        const Tensor& of_output, const Tensor& output,
                                                        const Tensor& logsumexp, const Tensor& seed,
                                                        const Tensor& offset) {
  if (!of_output.defined()) return {};
  if (attention.dropout > 0)
    attention.random = random_state_from(seed.item<int64_t>(), offset.item<int64_t>());
  // The gradient is read once for each block of keys, so a copy is cheaper than reading it with gaps.
  const Tensor gradient = of_output.stride(-1) == 1 ? of_output : of_output.contiguous();
  attention.backward(stream_of(output), {view_of(results[0]), view_of(results[1]), view_of(results[2])},
                     view_of(gradient), view_of(output), view_of(logsumexp));
  return {results[0], results[1], results[2], Tensor()};
}

#ifdef REKINDLE_OPERATOR__scaled_dot_product_fused_attention_overrideable

// With the query's order of dimensions, which makes the usual transpose and flatten of the heads free.
Tensor new_output(const Tensor& query, c10::IntArrayRef shape) {
  if (query.sizes() == shape) return at::empty_like(query);
  return new_tensor(shape, query.options(), at::infer_dense_strides(shape, query.strides()));
}

// The place in the random sequence reaches the backward pass in tensors on the CPU, where reading is free.
Tensor host_word(int64_t word) { return at::scalar_tensor(word, at::kLong); }

OPERATOR(_scaled_dot_product_fused_attention_overrideable) {
  TORCH_CHECK(!return_debug_mask, "fused attention keeps no weights to return as a debug mask");
  ops::Attention attention = attention_of(query, key, value, attn_bias, dropout_p, is_causal, scale);
  const Dims shape = attention.output_shape();
  if (dropout_p > 0) attention.random = next_random_state(std::nullopt, query.device());
  const Tensor output = new_output(query, sizes_of(shape));
  const Tensor logsumexp = new_tensor(sizes_of(shape).slice(0, 3), query.options().dtype(at::kFloat));
  attention.forward(stream_of(query), view_of(output), view_of(logsumexp));
  const auto [seed, offset] = words_of(attention.random);
  return {output,           logsumexp,       Tensor(),          Tensor(), attention.queries(),
          attention.keys(), host_word(seed), host_word(offset), Tensor()};
}

OPERATOR(_scaled_dot_product_fused_attention_overrideable_backward) {
  TORCH_CHECK(!grad_input_mask[3] || !attn_bias.defined(), "fused attention gives its mask no gradient");
  ops::Attention attention = attention_of(query, key, value, attn_bias, dropout_p, is_causal, scale);
  return gradients_of(attention, {at::empty_like(query), at::empty_like(key), at::empty_like(value)},
                      grad_out, out, logsumexp, philox_seed, philox_offset);
}

// Older releases of torch cannot trace the backward operator by themselves.
void trace_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::IValue> arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  for (const int input : {1, 2, 3}) stack->emplace_back(at::empty_like(arguments[input].toTensor()));
  stack->emplace_back(Tensor());
}

TORCH_LIBRARY_IMPL(aten, Meta, m) {
  constexpr const char* name = "aten::_scaled_dot_product_fused_attention_overrideable_backward";
  if (!c10::Dispatcher::singleton().findSchemaOrThrow(name, "").hasKernelForDispatchKey(
          c10::DispatchKey::Meta))
    m.impl(name, torch::CppFunction::makeFromBoxedFunction<&trace_backward>());
}

#else  // torch 2.2 has no operator for other backends, so we take the one of torch.cuda's efficient kernel.

Tensor with_heads_inside(c10::IntArrayRef shape, const Tensor& like) {
  return new_tensor({shape[0], shape[2], shape[1], shape[3]}, like.options()).transpose(1, 2);
}

// Its rows are traced with padding, of which we use none.
Tensor unpadded(const Tensor& logsumexp, const Tensor& query) {
  const c10::IntArrayRef shape = query.sizes().slice(0, 3);
  return logsumexp.view(-1).narrow(0, 0, c10::multiply_integers(shape)).view(shape);
}

OPERATOR(_scaled_dot_product_efficient_attention) {
  ops::Attention attention = attention_of(query, key, value, attn_bias, dropout_p, is_causal, scale);
  const Dims shape = attention.output_shape();
  const c10::TensorOptions words = query.options().dtype(at::kLong), floats = words.dtype(at::kFloat);
  const Tensor seed = new_tensor({}, words), offset = new_tensor({}, words);  // traced on the device
  if (dropout_p > 0) {
    attention.random = next_random_state(std::nullopt, query.device());
    const std::array<int64_t, 2> state = words_of(attention.random);
    seed.fill_(state[0]);
    offset.fill_(state[1]);
  }
  const Tensor output = with_heads_inside(sizes_of(shape), query);
  const Tensor logsumexp = new_tensor({shape[0], shape[1], (shape[2] + 31) / 32 * 32}, floats);
  attention.forward(stream_of(query), view_of(output), view_of(unpadded(logsumexp, query)));
  return {output, compute_log_sumexp ? logsumexp : new_tensor({shape[0], shape[1], 0}, floats), seed, offset};
}

OPERATOR(_scaled_dot_product_efficient_attention_backward) {
  TORCH_CHECK(!grad_input_mask[3] || !attn_bias.defined(), "fused attention gives its mask no gradient");
  ops::Attention attention = attention_of(query, key, value, attn_bias, dropout_p, is_causal, scale);
  const auto like = [](const Tensor& input) { return with_heads_inside(input.sizes(), input); };
  return gradients_of(attention, {like(query), like(key), like(value)}, grad_out_, out,
                      unpadded(logsumexp, query), philox_seed, philox_offset);
}

#endif

}  // namespace
}  // namespace rekindle::adapter
