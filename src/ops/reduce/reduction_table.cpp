#include "ops/reduce/reduce.h"

namespace rekindle::ops {
namespace {

constexpr auto fold = Reduction::Kind::fold, position = Reduction::Kind::position,
               moments = Reduction::Kind::moments;
constexpr auto same = Reduction::Accumulator::same, real = Reduction::Accumulator::real,
               boolean = Reduction::Accumulator::boolean;

#define LARGER "a > b || a != a ? a : b"
#define SMALLER "a < b || a != a ? a : b"

// clang-format off
const std::initializer_list<Reduction> table{
    {"sum", fold, "ZERO(A)", "a + b"},
    {"mean", fold, "ZERO(A)", "a + b", "a", "a / s0"},
    {"nansum", fold, "ZERO(A)", "a + b", "IS_NAN(T, a) ? ZERO(T) : a"},
    {"prod", fold, "ONE(A)", "TIMES(a, b)"},
    {"max", fold, "LOWEST(A)", LARGER, "a", "a", same, false},
    {"min", fold, "HIGHEST(A)", SMALLER, "a", "a", same, false},
    {"all", fold, "1", "a & b", "NONZERO(T, a)", "a", boolean},
    {"any", fold, "0", "a | b", "NONZERO(T, a)", "a", boolean},
    {"norm_0", fold, "0", "a + b", "NONZERO(T, a) ? K(1) : K(0)", "a", real},
    {"norm_1", fold, "0", "a + b", "magnitude(a)", "a", real},
    {"norm_2", fold, "0", "a + b", "RE(T, a) * RE(T, a) + IM(T, a) * IM(T, a)", "sqrt(a)", real},
    {"norm_p", fold, "0", "a + b", "pow(magnitude(a), s0)", "pow(a, K(1) / s0)", real},
    {"norm_max", fold, "0", LARGER, "magnitude(a)", "a", real},
    {"norm_min", fold, "HIGHEST(A)", SMALLER, "magnitude(a)", "a", real},
    {"argmax", position, "LOWEST(A)", "a > b || (a != a && b == b)", "a", "a", same, false},
    {"argmin", position, "HIGHEST(A)", "a < b || (a != a && b == b)", "a", "a", same, false},
    // `finish` reads the sum of squared deviations, and s0 is the divisor.
    {"var", moments, "0", "0", "a", "a / s0", real},
    {"std", moments, "0", "0", "a", "sqrt(a / s0)", real},
    {"exponentials", Reduction::Kind::exponentials, "0", "0", "a", "a", same, false},
};
// clang-format on

}  // namespace

const Reduction& reduction(std::string_view name) {
  const auto* found =
      std::find_if(table.begin(), table.end(), [&](const Reduction& row) { return name == row.name; });
  require(found != table.end(), "no reduction is named ", name);
  return *found;
}

}  // namespace rekindle::ops
