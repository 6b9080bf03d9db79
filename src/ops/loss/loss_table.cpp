// Forward, `a` is the input and `b` the target. Backward, `c` is the gradient and s0 undoes the mean.
#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_probability(
    ErrorKind::runtime, "binary_cross_entropy: all elements of input and target should be between 0 and 1");

// clang-format off
const ExpressionTable losses{
    {"nll_loss_finish", "y = s0 != 0 ? a / b : a; z = b"},
    {"mse_loss", "y = (a - b) * (a - b)"},
    {"mse_loss_backward", "y = K(2) * s0 * (a - b) * c"},
    {"smooth_l1_loss", "const T gap = fabs(a - b); y = gap < s0 ? K(0.5) * gap * gap / s0 : gap - K(0.5) * s0"},
    {"smooth_l1_loss_backward", "const T gap = a - b; y = s0 * c * (fabs(gap) >= s1 ? signum(gap) : gap / s1)"},
    {"huber_loss", "const T gap = fabs(a - b); y = gap < s0 ? K(0.5) * gap * gap : s0 * (gap - K(0.5) * s0)"},
    {"huber_loss_backward", "y = s0 * c * minimum(maximum(a - b, -s1), s1)"},
    // The last input is the weight.
    {"binary_cross_entropy", "if (!(a >= 0 && a <= 1 && b >= 0 && b <= 1)) REPORT_FAULT(0, 0); "
     "y = c * ((b - K(1)) * fmax(log1p(-a), K(-100)) - b * fmax(log(a), K(-100)))", nullptr, nullptr, Result::same, nullptr, &bad_probability},
    {"binary_cross_entropy_backward", "y = s0 * c * d * (a - b) / fmax((K(1) - a) * a, K(1e-12))"},
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
