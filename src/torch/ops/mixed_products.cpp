// Matrix products whose result is wider than their factors.
#include "ops/matmul/contraction.h"
#include "ops/matmul/matmul.h"
#include "torch/ops/mixed_products.generated.h"

namespace rekindle::adapter {
namespace {

// Reads each matrix as it is stored.
Tensor product_summed_in(c10::ScalarType accumulator, const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2, "expected two matrices, but got ", a.dim(), "D and ", b.dim(),
              "D tensors");
  const View left = movable_view_of(a), right = movable_view_of(b);
  ops::matmul_shape(left.sizes, right.sizes);
  Tensor sums = new_tensor({a.size(0), b.size(1)}, a.options().dtype(accumulator));
  ops::Contraction job = ops::product_of(view_of(sums), left, right, std::nullopt);
  job.accumulator = job.out.dtype;
  ops::contract(stream_of(sums), job);
  return sums;
}

#ifdef REKINDLE_OPERATOR_mm_dtype
// These widen their factors first, so that a vendor's library may take them.
void check_widening(const Tensor& a, const Tensor& b, c10::ScalarType result) {
  TORCH_CHECK(a.dtype() == b.dtype(), "input dtypes must be the same, but got ", a.dtype(), " and ",
              b.dtype());
  const bool is_half = a.scalar_type() == at::kHalf || a.scalar_type() == at::kBFloat16;
  TORCH_CHECK(result == a.scalar_type() || (is_half && result == at::kFloat),
              "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs");
}

OPERATOR(mm_dtype) {
  check_widening(self, mat2, out_dtype);
  return self.to(out_dtype).mm(mat2.to(out_dtype));
}

OPERATOR(bmm_dtype) {
  check_widening(self, mat2, out_dtype);
  return self.to(out_dtype).bmm(mat2.to(out_dtype));
}

OPERATOR(addmm_dtype) {
  check_widening(mat1, mat2, out_dtype);
  return self.to(out_dtype).addmm(mat1.to(out_dtype), mat2.to(out_dtype), beta, alpha);
}

OPERATOR(baddbmm_dtype) {
  check_widening(batch1, batch2, out_dtype);
  return self.to(out_dtype).baddbmm(batch1.to(out_dtype), batch2.to(out_dtype), beta, alpha);
}
#endif

OPERATOR(_int_mm) {
  TORCH_CHECK(
      (self.scalar_type() == at::kChar || self.scalar_type() == at::kByte) && mat2.scalar_type() == at::kChar,
      "_int_mm: expected int8 matrices, but got ", self.scalar_type(), " and ", mat2.scalar_type());
  // Four products at a time need both matrices along the depth, which repays a copy of large ones.
  constexpr int64_t large = 128;
  if (self.dim() == 2 && mat2.dim() == 2 && std::min(self.size(0), mat2.size(1)) >= large &&
      stream_of(self).device().capabilities().byte_dots)
    return product_summed_in(at::kInt, self.contiguous(), mat2.t().contiguous().t());
  return product_summed_in(at::kInt, self, mat2);
}

using Optional = std::optional<Tensor>;

// `lines` is the shape of a scale for each row or column.
void apply_scale(Tensor& sums, const char* name, const Optional& scale, c10::IntArrayRef lines) {
  if (!scale || !scale->defined()) return;
  TORCH_CHECK(scale->scalar_type() == at::kFloat && (scale->numel() == 1 || scale->sizes() == lines),
              "_scaled_mm: ", name, " must be float32 and have one element or the shape ", lines);
  sums.mul_(scale->numel() == 1 ? scale->reshape({}) : *scale);
}

Tensor scaled_sums(const Tensor& a, const Tensor& b, const Optional& scale_a, const Optional& scale_b,
                   const Optional& bias) {
  TORCH_CHECK(c10::isFloat8Type(a.scalar_type()) && c10::isFloat8Type(b.scalar_type()),
              "_scaled_mm: expected float8 matrices, but got ", a.scalar_type(), " and ", b.scalar_type());
  Tensor sums = product_summed_in(at::kFloat, a, b);
  apply_scale(sums, "scale_a", scale_a, {sums.size(0), 1});
  apply_scale(sums, "scale_b", scale_b, {1, sums.size(1)});
  if (!bias || !bias->defined()) return sums;
  TORCH_CHECK(bias->numel() == sums.size(1), "_scaled_mm: the bias must have ", sums.size(1), " elements");
  return sums.add_(bias->reshape({-1}));
}

OPERATOR(_scaled_mm) {
  Tensor sums = scaled_sums(self, mat2, scale_a, scale_b, bias);
  const c10::ScalarType type = out_dtype.value_or(self.scalar_type());
  const bool scales_result = c10::isFloat8Type(type) && scale_result && scale_result->defined();
  TORCH_CHECK(!scales_result || scale_result->numel() == 1, "_scaled_mm: scale_result must have one element");
#if REKINDLE_TORCH_SINCE(2, 5)  // as on the CPU
  return (scales_result && out_dtype ? sums.div_(scale_result->reshape({})) : sums).to(type);
#else  // as on CUDA, which alone has the operator
  const Tensor largest = sums.abs().max();
  return {(scales_result ? sums.mul_(scale_result->reshape({})) : sums).to(type), largest};
#endif
}

#ifdef REKINDLE_OPERATOR__scaled_mm_v2
Tensor sole_scale(const at::ITensorListRef& scales, c10::IntArrayRef recipes, c10::IntArrayRef swizzles) {
  constexpr int64_t tensor_wise = 0, row_wise = 1;
  const bool is_plain = std::all_of(swizzles.begin(), swizzles.end(), [](int64_t it) { return it == 0; });
  TORCH_CHECK_NOT_IMPLEMENTED(
      is_plain && scales.size() == 1 && (recipes.equals({tensor_wise}) || recipes.equals({row_wise})),
      "scaled_mm: Rekindle takes one TensorWise or RowWise scale for each matrix, with no swizzle");
  return scales.front();
}

OPERATOR(_scaled_mm_v2) {
  TORCH_CHECK_NOT_IMPLEMENTED(contraction_dim.empty() || contraction_dim.equals({1, 0}),
                              "scaled_mm: Rekindle contracts the dimensions (1, 0), not ", contraction_dim);
  return scaled_sums(self, mat2, sole_scale(scale_a, recipe_a, swizzle_a),
                     sole_scale(scale_b, recipe_b, swizzle_b), bias)
      .to(out_dtype.value_or(self.scalar_type()));
}
#endif

}  // namespace
}  // namespace rekindle::adapter
