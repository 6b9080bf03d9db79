// Least squares and the matrix exponential, from other operators. Torch's own serve only its own devices.
#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/where.h>

#include "torch/ops/matrix_functions.generated.h"

namespace rekindle::adapter {
namespace {

// Of least norm, for a matrix of full rank.
Tensor solve_by_qr(const Tensor& a, const Tensor& b) {
  const bool is_wide = a.size(-2) < a.size(-1);
  const auto [q, r] = at::linalg_qr(is_wide ? a.mH() : a);
  TORCH_CHECK_LINALG(
      r.diagonal(0, -2, -1).all().item<bool>(),
      "torch.linalg.lstsq: The least squares solution could not be computed because the input matrix "
      "does not have full rank");
  if (is_wide) return q.matmul(at::linalg_solve_triangular(r.mH(), b, false));
  return at::linalg_solve_triangular(r, q.mH().matmul(b), true);
}

// At least the largest singular value.
Tensor bound_of_norm(const Tensor& matrices) {
  const Tensor sizes = matrices.abs();
  return sizes.sum(-1).amax(-1).sqrt() * sizes.sum(-2).amax(-1).sqrt();
}

// Undefined unless it is certain that no singular value is as small as `cut` times the largest.
Tensor solve_if_rank_is_full(const Tensor& a, const Tensor& b, double cut) {
  if (a.size(-2) < a.size(-1) || a.numel() == 0) return {};
  const auto [q, r] = at::linalg_qr(a);
  const Tensor inverse = at::linalg_solve_triangular(r, at::eye(a.size(-1), a.options()), true);
  if (!(bound_of_norm(r) * bound_of_norm(inverse) * (2 * cut) < 1).all().item<bool>()) return {};
  return at::linalg_solve_triangular(r, q.mH().matmul(b), true);
}

// The drivers differ in their results as on the CPU. Where the rank is in doubt, it comes from singular
// values.
OPERATOR(linalg_lstsq_out) {
  TORCH_CHECK(
      self.dim() >= 2 && b.dim() >= 1 && (self.dim() == b.dim() || self.dim() == b.dim() + 1),
      "torch.linalg.lstsq: input must have at least 2 dimensions, and other as many or one fewer, but their "
      "shapes are ",
      self.sizes(), " and ", b.sizes());
  TORCH_CHECK(self.dtype() == b.dtype(),
              "torch.linalg.lstsq: Expected input and other to have the same dtype, but got ", self.dtype(),
              " and ", b.dtype());
  std::string method(driver.value_or("gelsy"));
  std::transform(method.begin(), method.end(), method.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  TORCH_CHECK(method == "gels" || method == "gelsy" || method == "gelsd" || method == "gelss",
              "torch.linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)");
  const bool is_vector = at::native::linalg_solve_is_vector_rhs(self, b);
  TORCH_CHECK(
      REKINDLE_TORCH_SINCE(2, 7) || is_vector || self.dim() == b.dim(),
      "torch.linalg.lstsq: with one dimension fewer than input, other must hold a vector for each matrix");
  const Tensor targets = is_vector ? b.unsqueeze(-1) : b;
  const int64_t rows = self.size(-2), columns = self.size(-1);
  TORCH_CHECK(targets.size(-2) == rows, "torch.linalg.lstsq: input.size(-2) should match other.size(",
              is_vector ? -1 : -2, ")");
  const Tensor a = std::get<0>(at::native::_linalg_broadcast_batch_dims(self, targets, nullptr));

  const double rounding = needs_fp64(dtype_of(a)) ? 0x1p-52 : 0x1p-23;
  const double given_cut = rcond.value_or(rounding * static_cast<double>(std::max(rows, columns)));
  const double cut = given_cut < 0 ? rounding / 2 : given_cut;
  Tensor found = method == "gelsy" ? solve_if_rank_is_full(a, targets, std::max(cut, rounding)) : Tensor();
  bool has_residuals = rows > columns && method != "gelsy";
  if (found.defined()) {
    deliver(a.new_full(a.sizes().slice(0, a.dim() - 2), columns, at::kLong), rank);
  } else if (method == "gels") {
    found = solve_by_qr(a, targets);
  } else {
    const auto [u, values, vh] = at::linalg_svd(a, false);
    const Tensor counts = values > values.slice(-1, 0, 1) * cut;
    found = vh.mH().matmul(at::where(counts, values.reciprocal(), 0).unsqueeze(-1) * u.mH().matmul(targets));
    deliver(counts.sum(-1), rank);
    if (method != "gelsy") deliver(values, singular_values);
    has_residuals = has_residuals && counts.all().item<bool>();
  }
  if (has_residuals) deliver((a.matmul(found) - targets).abs().square().sum(-2), residuals);
  deliver(is_vector ? found.squeeze(-1) : found, solution);
  return {solution, residuals, rank, singular_values};
}

// Halves each matrix until its norm is at most one, sums Taylor's series there, and squares the result back.
OPERATOR(linalg_matrix_exp) {
  at::native::squareCheckInputs(self, "linalg.matrix_exp");
  at::native::checkFloatingOrComplex(self, "linalg.matrix_exp");
  if (self.numel() <= 1 || self.size(-1) == 1) return self.exp().contiguous();
  const Tensor a = self.to(scalar_type_of(computed_as(dtype_of(self))));
  const Tensor halvings = a.abs().sum(-2, true).amax(-1, true).log2().ceil().nan_to_num(0, 0, 0).clamp_min(0);
  const Tensor small = a * halvings.neg().exp2();
  const int terms = needs_fp64(dtype_of(a)) ? 18 : 11;
  Tensor sum = small / terms;
  for (int term = terms - 1; term >= 1; --term) sum = (small + small.matmul(sum)) / term;
  sum.diagonal(0, -2, -1).add_(1);
  const auto most = halvings.max().item<int64_t>();
  for (int64_t done = 0; done < most; ++done) sum = at::where(halvings > done, sum.matmul(sum), sum);
  return sum.to(self.scalar_type()).contiguous();
}

}  // namespace
}  // namespace rekindle::adapter
