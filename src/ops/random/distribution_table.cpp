// These expressions need Pointwise::random.
#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_probability(ErrorKind::runtime, "bernoulli: a probability is outside [0, 1]");

// clang-format off
const ExpressionTable distributions{
    // Rounding can reach the upper bound, which the interval excludes.
    {"uniform", "y = s0 + (s1 - s0) * next_uniform(random); y = ROUNDED(T, T, y); if (y >= s1) y = s0"},
    {"normal", "y = s0 + s1 * normal(random)"},
    {"log_normal", "y = exp(s0 + s1 * normal(random))"},
    {"exponential", "y = -log(open_uniform(random)) / s0"},
    {"cauchy", "y = s0 + s1 * tan(K(3.14159265358979323846) * (open_uniform(random) - K(0.5)))"},
    {"geometric", "y = maximum(ceil(log(open_uniform(random)) / log1p(-s0)), K(1))"},
    {"bernoulli", "if (!(a >= 0 && a <= 1)) REPORT_FAULT(0, 0); y = next_uniform(random) < a", nullptr, nullptr, Result::boolean, nullptr, &bad_probability},
    {"bernoulli_constant", "y = next_uniform(random) < s0", nullptr, nullptr, Result::boolean},
    // From s0, over a range of s1 values; zero stands for 2^64.
    {"random_integer", nullptr, "const u64 drawn = random_u64(random); y = (T)((u64)s0 + (s1 == 0 ? drawn : drawn % (u64)s1))"},
    {"dropout", "z = next_uniform(random) < s0 ? K(1) : K(0); y = a * z * s1"},
    {"dropout_backward", "y = a * b * s0"},
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
