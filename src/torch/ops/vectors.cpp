// Products and norms that are made of other operators or of one expression.
#include <ATen/native/LinearAlgebra.h>
#include <ATen/native/Normalization.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/gelu.h>

#include "torch/ops/vectors.generated.h"

namespace rekindle::adapter {
namespace {

UPSTREAM("addr(.out)?|addbmm.*|renorm");
STUB(addr_stub, [](at::TensorIterator& iterator, const at::Scalar& beta, const at::Scalar& alpha) {
  const c10::ScalarType type = iterator.common_dtype();
  run_pointwise(iterator, REKINDLE_EXPRESSION("addr"), {fitting(type, beta), fitting(type, alpha)});
});
POINTWISE_STUB(renorm_scale_factor_stub, "renorm_factor");

STRUCTURED(_addmm_activation) {
  Tensor result = out;
  at::addmm_out(result, self, mat1, mat2, beta, alpha);
  use_gelu ? at::gelu_(result) : result.relu_();
}

STRUCTURED(linalg_cross) {
  TORCH_CHECK(self.dtype() == other.dtype(), "Found dtype ", other.scalar_type(), " but expected ",
              self.scalar_type());
  const Tensor left = out.is_alias_of(self) ? self.clone() : self,
               right = out.is_alias_of(other) ? other.clone() : other;
  const auto part = [&](const Tensor& vectors, int axis) { return view_of(vectors.select(dim, axis % 3)); };
  for (int axis = 0; axis < 3; ++axis) {
    ops::Pointwise call(REKINDLE_EXPRESSION("cross"), dtype_of(out));
    call.output(part(out, axis)).input(part(left, axis + 1)).input(part(right, axis + 2));
    call.input(part(left, axis + 2)).input(part(right, axis + 1)).run(stream_of(out));
  }
}

}  // namespace
}  // namespace rekindle::adapter
