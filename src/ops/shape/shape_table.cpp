#include "ops/pointwise/expression.h"

namespace rekindle::ops {
namespace {

// clang-format off
const ExpressionTable shapes{
    // s3 values from s0 to s1, s2 apart. Each half counts from its own end, so that both ends are exact.
    for_all("linspace", "const Real done = (Real)position, left = RE(T, s3) - K(1) - done; "
            "y = done < left ? s0 + s2 * done : s1 - s2 * left"),
    {"nan_to_num", "y = a != a ? s0 : a == HIGHEST(T) ? s1 : a == LOWEST(T) ? s2 : a"},
    for_all("cross", "y = TIMES(a, b) - TIMES(c, d)"),
    // A beta of zero hides even a NaN.
    for_all("addr", "const T scaled = TIMES(s1, b); y = TIMES(scaled, c); if (NONZERO(T, s0)) y = y + TIMES(s0, a)"),
    {"renorm_factor", "y = a > s0 ? s0 / (a + K(1e-7)) : K(1)"},
};
// clang-format on

}  // namespace
}  // namespace rekindle::ops
