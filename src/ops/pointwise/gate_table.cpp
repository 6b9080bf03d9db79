// Activations with a second input or output. In each backward expression, `a` is the gradient.
#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

// clang-format off
const ExpressionTable gates{
    {"glu", "y = a * sigmoid(b)"},
    {"glu_backward", "const T gate = sigmoid(c); y = a * gate; z = y * b * (K(1) - gate)"},
    {"glu_jvp", "const T gate = sigmoid(b); y = c * gate + a * (d - gate * d)"},  // a is the result
    {"prelu", "y = a > 0 ? a : a * b"},
    {"prelu_backward", "y = b > 0 ? a : a * c; z = b > 0 ? K(0) : a * b"},
    {"log_sigmoid", "y = minimum(a, K(0)) - log1p(exp(-fabs(a)))"},
    {"log_sigmoid_backward", "y = a * sigmoid(-b)"},
    {"rrelu", "z = a <= 0 ? s0 + (s1 - s0) * next_uniform(random) : K(1); z = ROUNDED(T, T, z); y = a * z"},
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
