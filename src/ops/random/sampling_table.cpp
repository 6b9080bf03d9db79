// Distributions whose parameters are tensors.
#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_rate(ErrorKind::runtime,
                         "poisson: invalid Poisson rate, expected rate to be non-negative");
const FaultSite bad_weights(ErrorKind::runtime,
                            "multinomial: the probability tensor contains either `inf`, `nan` or an element "
                            "< 0, or a row sums to zero");

constexpr Expression row(const char* name, const char* text, const char* library,
                         const FaultSite* fault = nullptr) {
  return {name, text, nullptr, nullptr, Result::same, library, fault};
}

constexpr const char* rejection = "ops/random/rejection.kernel";

// `a` is a weight, and `b` the largest in its row.
#define IF_WEIGHT_IS_VALID "if (!(a >= 0 && b > 0 && isfinite(b))) REPORT_FAULT(0, 0); else "

// clang-format off
const ExpressionTable sampling{
    // These need Pointwise::random.
    row("poisson", "if (a >= 0) y = draw_poisson(random, a); else REPORT_FAULT(0, 0)", rejection, &bad_rate),
    row("binomial", "y = draw_binomial(random, a, b)", rejection),
    row("standard_gamma", "y = maximum(draw_gamma(random, a), s0)", rejection),
    // The logarithm does not underflow for small shapes, whose scaling by a uniform's power happens here.
    row("log_standard_gamma", "y = log(draw_gamma(random, a + K(1))) + log(open_uniform(random)) / a", rejection),
    // The largest keys are a sample without replacement (Gumbel's trick). A zero weight has the key -inf.
    row("multinomial_key", IF_WEIGHT_IS_VALID "y = log(a) - log(b) - log(-log(open_uniform(random)))", nullptr, &bad_weights),
    {"multinomial_target", "y = a * open_uniform(random)"},

    row("multinomial_weight", IF_WEIGHT_IS_VALID "y = a / b", nullptr, &bad_weights),
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
