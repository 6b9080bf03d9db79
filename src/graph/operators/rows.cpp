#include "graph/operators/rows.h"

#include "graph/fusion/group.h"

namespace rekindle::graph {
namespace {

// clang-format off
const ops::ExpressionTable pieces{
    {"softmax_share", "y = exp(a - b) / c"},
    {"log_softmax_share", "y = a - b - log(c)"},
    {"reciprocal_deviation", "y = rsqrt(a + s0)"},
    {"standardized", "y = (a - b) * c * d + e"},
};
// clang-format on

bool suits_one_kernel(const View& rows) {
  return rows.strides.back() == 1 && rows.sizes.back() > 1 && rows.sizes.back() <= longest_row_for_two_passes;
}

Tensor statistic_of(Builder& builder, const View& rows) {
  TensorType type{computed_as(rows.dtype), rows.sizes};
  type.sizes.back() = 1;
  return builder.buffer(type);
}

void reduce_rows(Builder& builder, const char* name, const Tensors& outputs, const Tensor& rows) {
  builder.node(
      outputs, {rows.value},
      Node::Reduction{&ops::reduction(name), outputs[0].dtype, 1U << (rows.rank() - 1), rows.sizes.back()});
}

// Only the result is rounded to a half type.
void finish_rows(Builder& builder, const char* name, const Tensor& output, std::vector<Operand> inputs) {
  const Dtype wide = computed_as(output.dtype);
  const Tensor result = wide == output.dtype ? output : builder.buffer({wide, output.sizes});
  builder.node({result}, std::move(inputs), Node::Pointwise{&ops::expression(name), wide, {}});
  if (wide != output.dtype) builder.copy_into(output, result);
}

}  // namespace

void offer_softmax_pieces(Builder& builder, const Tensor& output, const Tensor& input, bool logarithm) {
  if (!suits_one_kernel(input)) return;
  builder.offer_pieces([&] {
    const Tensor sums = statistic_of(builder, input), largest = statistic_of(builder, input);
    reduce_rows(builder, "exponentials", {sums, largest}, input);
    finish_rows(builder, logarithm ? "log_softmax_share" : "softmax_share", output,
                {input.value, largest.value, sums.value});
  });
}

void offer_layer_norm_pieces(Builder& builder, const Tensors& outputs, const Tensor& input,
                             const Dims& matrix, const std::optional<Tensor>& weight,
                             const std::optional<Tensor>& bias, const Scalar& epsilon) {
  if (!suits_one_kernel(View::contiguous(0, input.dtype, matrix))) return;
  builder.offer_pieces([&] {
    const Tensor rows = builder.reshaped(input, matrix), variances = statistic_of(builder, rows);
    const Tensor means = builder.reshaped(outputs[1], variances.sizes),
                 scales = builder.reshaped(outputs[2], variances.sizes);
    const auto parameter = [&](const std::optional<Tensor>& given, double otherwise) {
      return given ? Operand(builder.reshaped(*given, {matrix[1]}).value) : Operand(Scalar(otherwise));
    };
    reduce_rows(builder, "var", {variances, means}, rows);
    builder.node({scales}, {variances.value},
                 Node::Pointwise{&ops::expression("reciprocal_deviation"), scales.dtype, {epsilon}});
    finish_rows(builder, "standardized", builder.reshaped(outputs[0], matrix),
                {rows.value, means.value, scales.value, parameter(weight, 1), parameter(bias, 0)});
  });
}

}  // namespace rekindle::graph
