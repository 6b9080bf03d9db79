#include <ATen/native/BinaryOps.h>
#include <ATen/native/UnaryOps.h>

#include "torch/ops/special.generated.h"

namespace rekindle::adapter {
namespace {

POINTWISE(sinc);
POINTWISE(erfinv);
POINTWISE(digamma);
POINTWISE(igamma);
POINTWISE(igammac);
POINTWISE(i0);
POINTWISE(nextafter);
POINTWISE(special_entr, entr);
POINTWISE(special_erfcx, erfcx);
POINTWISE(special_ndtri, ndtri);
POINTWISE(special_log_ndtr, log_ndtr);
POINTWISE(special_zeta, zeta);
POINTWISE(special_i0e, i0e);
POINTWISE(special_i1, i1);
POINTWISE(special_i1e, i1e);
POINTWISE(special_bessel_j0, bessel_j0);
POINTWISE(special_bessel_j1, bessel_j1);
POINTWISE(special_bessel_y0, bessel_y0);
POINTWISE(special_bessel_y1, bessel_y1);
POINTWISE(special_spherical_bessel_j0, spherical_bessel_j0);
POINTWISE(special_airy_ai, airy_ai);
POINTWISE(special_modified_bessel_i0, i0);
POINTWISE(special_modified_bessel_i1, i1);
POINTWISE(special_modified_bessel_k0, k0);
POINTWISE(special_modified_bessel_k1, k1);
POINTWISE(special_scaled_modified_bessel_k0, k0e);
POINTWISE(special_scaled_modified_bessel_k1, k1e);
POINTWISE(special_hermite_polynomial_h, hermite_h);
POINTWISE(special_hermite_polynomial_he, hermite_he);
POINTWISE(special_laguerre_polynomial_l, laguerre);
POINTWISE(special_legendre_polynomial_p, legendre);

STRUCTURED(special_chebyshev_polynomial_t) { run_pointwise(*this, REKINDLE_EXPRESSION("chebyshev"), {1, 0}); }
STRUCTURED(special_chebyshev_polynomial_u) { run_pointwise(*this, REKINDLE_EXPRESSION("chebyshev"), {2, 0}); }
STRUCTURED(special_chebyshev_polynomial_v) {
  run_pointwise(*this, REKINDLE_EXPRESSION("chebyshev"), {2, -1});
}
STRUCTURED(special_chebyshev_polynomial_w) { run_pointwise(*this, REKINDLE_EXPRESSION("chebyshev"), {2, 1}); }
STRUCTURED(special_shifted_chebyshev_polynomial_t) {
  run_pointwise(*this, REKINDLE_EXPRESSION("shifted_chebyshev"), {1, 0});
}
STRUCTURED(special_shifted_chebyshev_polynomial_u) {
  run_pointwise(*this, REKINDLE_EXPRESSION("shifted_chebyshev"), {2, 0});
}
STRUCTURED(special_shifted_chebyshev_polynomial_v) {
  run_pointwise(*this, REKINDLE_EXPRESSION("shifted_chebyshev"), {2, -1});
}
STRUCTURED(special_shifted_chebyshev_polynomial_w) {
  run_pointwise(*this, REKINDLE_EXPRESSION("shifted_chebyshev"), {2, 1});
}

STRUCTURED(polygamma) {
  if (n < 2)
    return run_pointwise(*this, n == 0 ? REKINDLE_EXPRESSION("digamma") : REKINDLE_EXPRESSION("trigamma"));
  run_pointwise(*this, REKINDLE_EXPRESSION("polygamma"),
                {n, (n % 2 == 1 ? 1 : -1) * std::tgamma(static_cast<double>(n) + 1)});
}

UPSTREAM("logit_?|logit.out|frexp.Tensor_out");
STUB(logit_stub, [](at::TensorIteratorBase& iterator, const at::Scalar& eps) {
  run_pointwise(iterator, REKINDLE_EXPRESSION("logit"), {fitting(iterator.common_dtype(), eps)});
});
STRUCTURED(logit_backward) {
  run_pointwise(*this, REKINDLE_EXPRESSION("logit_backward"), {fitting(common_dtype(), eps.value_or(-1.0))});
}

STUB(kaiser_window_stub, [](at::TensorIteratorBase& iterator, int64_t length, double beta) {
  run_pointwise(iterator, REKINDLE_EXPRESSION("kaiser_window"),
                {static_cast<double>(length - 1) / 2, std::abs(beta)});
});

// These iterators mix a floating tensor with an integer one, and have no common dtype.
STUB(frexp_stub, [](at::TensorIteratorBase& iterator) {
  pointwise_call(iterator, REKINDLE_EXPRESSION("frexp"), iterator.input_dtype())
      .run(stream_of(iterator.tensor(0)));
});
#if REKINDLE_TORCH_SINCE(2, 11)
STUB(ldexp_stub, [](at::TensorIteratorBase& iterator) {
  pointwise_call(iterator, REKINDLE_EXPRESSION("ldexp"), iterator.input_dtype())
      .run(stream_of(iterator.tensor(0)));
});
#endif

}  // namespace
}  // namespace rekindle::adapter
