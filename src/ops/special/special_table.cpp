#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

constexpr const char* constants = "ops/special/constants.kernel";
constexpr const char* error = "ops/special/error.kernel";
constexpr const char* gamma = "ops/special/gamma.kernel";
constexpr const char* incomplete = "ops/special/incomplete.kernel";
constexpr const char* bessel = "ops/special/bessel.kernel";
constexpr const char* polynomials = "ops/special/polynomials.kernel";
constexpr const char* representation = "ops/special/representation.kernel";

constexpr Expression from(const char* library, const char* name, const char* floating,
                          const char* complex = nullptr) {
  return {name, floating, nullptr, complex, Result::same, library};
}

// clang-format off
const ExpressionTable special{
    // A negative s0 means no clamping.
    {"logit", "const T x = s0 < 0 ? a : a < s0 ? s0 : a > K(1) - s0 ? K(1) - s0 : a; y = log(x / (K(1) - x))"},
    {"logit_backward", "const T edge = fmax(s0, K(0)); y = b < edge || b > K(1) - edge ? (s0 < 0 ? K(NAN) : K(0)) : a / (b * (K(1) - b))"},
    {"entr", "y = a > 0 ? -a * log(a) : a < 0 ? K(-INFINITY) : a"},
    from(constants, "sinc", "const T whole = rint(a); y = a == 0 ? K(1) : (fmod(whole, K(2)) == 0 ? K(1) : K(-1)) * sin(PI * (a - whole)) / (PI * a)",
         "const T angle = a * PI; y = NONZERO(T, a) ? OVER(over_i(complex_sinh(times_i(angle))), angle) : ONE(T)"),

    from(error, "erfinv", "y = inverse_erf(a, K(1) - fabs(a))"),
    from(error, "erfcx", "y = scaled_erfc(a)"),
    from(error, "ndtri", "y = ROOT_TWO * inverse_erf(a + a - K(1), K(2) * minimum(a, K(1) - a))"),
    from(error, "log_ndtr", "y = log_normal_probability(a)"),

    from(gamma, "digamma", "y = digamma(a)"),
    from(gamma, "trigamma", "y = trigamma(a)"),
    from(gamma, "polygamma", "y = s1 * hurwitz_zeta(s0 + K(1), a)"),  // s1 is the signed factorial of s0
    from(gamma, "zeta", "y = hurwitz_zeta(a, b)"),
    from(incomplete, "igamma", "y = incomplete_gamma(a, b, false)"),
    from(incomplete, "igammac", "y = incomplete_gamma(a, b, true)"),
    from(incomplete, "gamma_sample_slope", "y = gamma_sample_slope(a, b)"),
    from(incomplete, "beta_sample_slope", "y = beta_sample_slope(a, b, c)"),

    from(bessel, "i0", "y = scaled_bessel_i(0, a) * exp(fabs(a))"),
    from(bessel, "i1", "y = scaled_bessel_i(1, a) * exp(fabs(a))"),
    // Of a position, the middle position and the shape. Scaled functions do not overflow for a large shape.
    from(bessel, "kaiser_window", "const T offset = (a - s0) / s0, x = s1 * sqrt(fmax(K(1) - offset * offset, K(0))); "
         "y = scaled_bessel_i(0, x) / scaled_bessel_i(0, s1) * exp(x - s1)"),
    from(bessel, "i0e", "y = scaled_bessel_i(0, a)"),
    from(bessel, "i1e", "y = scaled_bessel_i(1, a)"),
    from(bessel, "k0", "y = scaled_bessel_k(K(0), a) * exp(-a)"),
    from(bessel, "k1", "y = scaled_bessel_k(K(1), a) * exp(-a)"),
    from(bessel, "k0e", "y = scaled_bessel_k(K(0), a)"),
    from(bessel, "k1e", "y = scaled_bessel_k(K(1), a)"),
    from(bessel, "bessel_j0", "y = bessel(0, false, fabs(a))"),
    from(bessel, "bessel_j1", "y = copysign(K(1), a) * bessel(1, false, fabs(a))"),
    from(bessel, "bessel_y0", "y = bessel(0, true, a)"),
    from(bessel, "bessel_y1", "y = bessel(1, true, a)"),
    from(bessel, "airy_ai", "y = airy(a)"),
    {"spherical_bessel_j0", "y = isinf(a) ? K(0) : a == 0 ? K(1) : sin(a) / a"},

    // The polynomial of degree one is s0 * x + s1.
    from(polynomials, "chebyshev", "y = chebyshev(a, b, s0 * a + s1)"),
    from(polynomials, "shifted_chebyshev", "const T x = a + a - K(1); y = chebyshev(x, b, s0 * x + s1)"),
    from(polynomials, "hermite_h", "y = hermite(a, b, a + a)"),
    from(polynomials, "hermite_he", "y = probabilists_hermite(a, b, a)"),
    from(polynomials, "laguerre", "y = laguerre(a, b, K(1) - a)"),
    from(polynomials, "legendre", "y = legendre(a, b, a)"),

    from(representation, "nextafter", "y = next_toward(a, b)"),
    from(representation, "frexp", "int exponent; y = split_exponent(a, &exponent); z = (T)exponent"),
    {"ldexp", "y = ldexp(a, (int)fmin(fmax(b, K(-4096)), K(4096)))"},
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
