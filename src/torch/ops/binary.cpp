#include <ATen/ScalarOps.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/result_type.h>

#include "torch/ops/binary.generated.h"

namespace rekindle::adapter {
namespace {

POINTWISE(mul_Tensor, mul);
POINTWISE(fmod_Tensor, fmod);
POINTWISE(remainder_Tensor, remainder);
POINTWISE(copysign_Tensor, copysign);
POINTWISE(xlogy_Tensor, xlogy);
POINTWISE(bitwise_and_Tensor, bitwise_and);
POINTWISE(bitwise_or_Tensor, bitwise_or);
POINTWISE(bitwise_xor_Tensor, bitwise_xor);
POINTWISE(atan2);
POINTWISE(hypot);
POINTWISE(logaddexp);
POINTWISE(logaddexp2);
POINTWISE(gcd);
POINTWISE(lcm);
POINTWISE(maximum);
POINTWISE(minimum);
POINTWISE(fmax);
POINTWISE(fmin);
POINTWISE(heaviside);
POINTWISE(addcmul);
POINTWISE(addcdiv);
POINTWISE(eq_Tensor, eq);
STRUCTURED(eq_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("eq")); }
POINTWISE(ne_Tensor, ne);
STRUCTURED(ne_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("ne")); }
POINTWISE(lt_Tensor, lt);
STRUCTURED(lt_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("lt")); }
POINTWISE(le_Tensor, le);
STRUCTURED(le_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("le")); }
POINTWISE(gt_Tensor, gt);
STRUCTURED(gt_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("gt")); }
POINTWISE(ge_Tensor, ge);
STRUCTURED(ge_Scalar) { run_pointwise(*this, REKINDLE_EXPRESSION("ge")); }
IN_GRAPHS(add, add);
STRUCTURED(add_Tensor) { run_pointwise(*this, REKINDLE_EXPRESSION("add"), {fitting(common_dtype(), alpha)}); }
IN_GRAPHS(sub, sub);
STRUCTURED(sub_Tensor) {
  fitting(common_dtype(), -alpha);  // the CPU adds with this factor
  run_pointwise(*this, REKINDLE_EXPRESSION("sub"), {alpha});
}
POINTWISE(div_Tensor, div);
POINTWISE(special_xlog1py, xlog1py);
POINTWISE(bitwise_left_shift_Tensor, shift_left);
POINTWISE(bitwise_right_shift_Tensor, shift_right);
POINTWISE(lerp_Tensor, lerp);
POINTWISE(pow_Tensor_Tensor, pow);

UPSTREAM("div.Tensor_mode|floor_divide.*|rsub.Tensor|remainder.Scalar_Tensor|__i?[lr]shift__.*");
POINTWISE_STUB(div_true_stub, "div");
POINTWISE_STUB(div_trunc_stub, "div_trunc");
POINTWISE_STUB(div_floor_stub, "div_floor");
POINTWISE_STUB(lshift_stub, "shift_left");
POINTWISE_STUB(rshift_stub, "shift_right");

POINTWISE(logical_and);
POINTWISE(logical_or);
POINTWISE(logical_xor);

IN_GRAPHS(complex, complex);
IN_GRAPHS(polar, polar);
UPSTREAM("complex.out|polar.out");
STUB(complex_stub, [](at::TensorIterator& iterator) {
  pointwise_call(iterator, REKINDLE_EXPRESSION("complex"), iterator.input_dtype())
      .run(stream_of(iterator.tensor(0)));
});
STUB(polar_stub, [](at::TensorIterator& iterator) {
  pointwise_call(iterator, REKINDLE_EXPRESSION("polar"), iterator.input_dtype())
      .run(stream_of(iterator.tensor(0)));
});

STRUCTURED(lerp_Scalar) {
  const Scalar share = scalar_of(computed_in(common_dtype(), weight));
  pointwise_call(*this, REKINDLE_EXPRESSION("lerp")).input(share).run(stream_of(out));
}

// Torch's kernel would put the base on the device, in float64.
STRUCTURED(pow_Scalar) {
  if (self.equal(1)) {
    out.fill_(1);
    return;
  }
  Tensor result = out;
  at::pow_out(result, c10::scalar_to_tensor(self).to(at::result_type(self, exponent)), exponent);
}

STRUCTURED(pow_Tensor_Scalar) {
  if (exponent.equal(0.0) || exponent.equal(false)) {
    out.fill_(1);
    return;
  }
  if (exponent.equal(1.0) || exponent.equal(true)) return void(out.copy_(self));
  // Faster and more exact than the general power.
  constexpr std::array<std::pair<double, const char*>, 5> shortcuts{
      {{2, "square"}, {3, "cube"}, {0.5, "sqrt"}, {-0.5, "rsqrt"}, {-1, "reciprocal"}}};
  for (const auto& [value, name] : shortcuts) {
    if (exponent.equal(value)) return run_pointwise(*this, ops::expression(name));
  }
  // The CPU takes the exponent of a float as a double, but that of any narrower dtype must fit.
  const c10::ScalarType type = common_dtype();
  const bool is_narrow = c10::isIntegralType(type, true) || c10::isReducedFloatingType(type);
  const Scalar power = scalar_of(is_narrow ? fitting(type, exponent) : exponent);
  pointwise_call(*this, REKINDLE_EXPRESSION("pow")).input(power).run(stream_of(out));
}

}  // namespace
}  // namespace rekindle::adapter
