#include "ops/matmul/matmul.h"

#include "torch/ops/matmul.generated.h"

namespace rekindle::adapter {
namespace {

// Torch hands these operators conjugate views unresolved, and lets `out` be one of the factors.
void multiply(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& addend = {},
              const at::Scalar& alpha = 1, const at::Scalar& beta = 1) {
  TORCH_CHECK(a.dtype() == b.dtype() && a.dtype() == out.dtype(),
              "expected m1 and m2 to have the same dtype, but got: ", a.dtype(), " != ", b.dtype());
  TORCH_CHECK(!addend.defined() || addend.dtype() == a.dtype(),
              "self and mat2 must have the same dtype, but got ", addend.dtype(), " and ", b.dtype());
  TORCH_CHECK_NOT_IMPLEMENTED(a.scalar_type() != at::kBool, "\"matmul\" not implemented for 'bool'");
  const auto plain = [](const Tensor& tensor) {
    return tensor.defined() && tensor.is_conj() ? tensor.resolve_conj() : tensor;
  };
  const bool direct = !out.is_conj() && !out.is_alias_of(a) && !out.is_alias_of(b) &&
                      (!addend.defined() || out.is_same(addend) || !out.is_alias_of(addend));
  const Tensor result = direct ? out : new_tensor(out.sizes(), out.options());
  ops::matmul(stream_of(out), view_of(result), view_of(plain(a)), view_of(plain(b)),
              optional_view_of(plain(addend)), scalar_of(computed_in(a.scalar_type(), alpha)),
              scalar_of(computed_in(a.scalar_type(), beta)));
  if (!direct) out.copy_(result);
}

STRUCTURED(mm) { multiply(out, self, mat2); }
STRUCTURED(bmm) { multiply(out, self, mat2); }
STRUCTURED(addmm) { multiply(out, mat1, mat2, self, alpha, beta); }
STRUCTURED(baddbmm) { multiply(out, batch1, batch2, self, alpha, beta); }
STRUCTURED(addmv) {
  multiply(out.unsqueeze(-1), mat, vec.unsqueeze(-1), self.unsqueeze(-1), fitting(out.scalar_type(), alpha),
           fitting(out.scalar_type(), beta));
}

OPERATOR(dot) {
  TORCH_CHECK(self.dim() == 1 && tensor.dim() == 1, "1D tensors expected, but got ", self.dim(), "D and ",
              tensor.dim(), "D tensors");
  TORCH_CHECK(self.numel() == tensor.numel(), "inconsistent tensor size: ", self.numel(), " and ",
              tensor.numel(), " elements");
  Tensor result = new_tensor({}, self.options());
  multiply(result.view({1, 1}), self.unsqueeze(0), tensor.unsqueeze(1));
  return result;
}

OPERATOR(vdot) { return kernel_dot(self.conj(), other); }

}  // namespace
}  // namespace rekindle::adapter
