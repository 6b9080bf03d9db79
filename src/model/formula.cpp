#include "model/formula.h"

#include <cmath>

namespace rekindle::model {
namespace {

const Term& application_in(const Term& formula) {
  require(formula.members().size() == 1, "a formula must apply one function");
  return formula.members()[0];
}

Quantity whole(int64_t value) { return {value, true}; }
Quantity truth(bool holds) { return whole(holds ? 1 : 0); }

Quantity rounded(double value) {
  require(std::abs(value) < 0x1p63, "a formula overflows");
  return whole(static_cast<int64_t>(value));
}

Quantity constant(const std::string& function) {
  if (function == "infinity") return {HUGE_VAL, false};
  require(function == "nan", "no formula '", function, "' takes no operands");
  return {std::nan(""), false};
}

Quantity of_one(const std::string& function, const Quantity& a) {
  const double real = a.number.real();
  if (function == "float") return {real, false};
  if (function == "single") return {static_cast<float>(real), false};
  if (function == "not") return truth(real == 0);
  if (function == "floor") return a.is_integer ? a : rounded(std::floor(real));
  if (function == "ceil") return a.is_integer ? a : rounded(std::ceil(real));
  require(function == "trunc", "no formula '", function, "' takes one operand");
  return a.is_integer ? a : rounded(std::trunc(real));
}

Quantity of_integers(const std::string& function, int64_t a, int64_t b) {
  int64_t result = 0;
  if (function == "add" || function == "mul") {
    const bool overflows =
        function == "add" ? __builtin_add_overflow(a, b, &result) : __builtin_mul_overflow(a, b, &result);
    require(!overflows, "a formula overflows");
    return whole(result);
  }
  require(b != 0 && a != INT64_MIN, "a formula divides ", a, " by ", b);
  if (function == "truncdiv") return whole(a / b);
  const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
  return whole(function == "mod" ? a % b + (rounds_up ? b : 0) : a / b - (rounds_up ? 1 : 0));
}

Quantity of_two(const std::string& function, const Quantity& a, const Quantity& b) {
  const bool are_integers = a.is_integer && b.is_integer;
  const double x = a.number.real(), y = b.number.real();
  const int64_t i = a.number.integer(), j = b.number.integer();
  if (are_integers && (function == "add" || function == "mul" || function == "floordiv" ||
                       function == "truncdiv" || function == "mod"))
    return of_integers(function, i, j);
  if (function == "add") return {x + y, false};
  if (function == "mul") return {x * y, false};
  if (function == "complex") return {std::complex<double>(x, y), false};
  if (function == "div") return {x / y, false};
  if (function == "pow") return {std::pow(x, y), false};
  if (function == "and") return truth(x != 0 && y != 0);
  if (function == "or") return truth(x != 0 || y != 0);
  const bool is_less = are_integers ? i < j : x < y, is_equal = are_integers ? i == j : x == y;
  if (function == "min") return is_less ? a : b;
  if (function == "max") return is_less ? b : a;
  if (function == "lt") return truth(is_less);
  if (function == "le") return truth(is_less || is_equal);
  if (function == "eq") return truth(is_equal);
  require(function == "ne", "no formula '", function, "' takes these two operands");
  return truth(!is_equal);
}

Quantity evaluate(const Term& formula, const Symbols& symbols) {
  if (formula.kind() == Term::Kind::integer) return whole(formula.integer());
  if (formula.kind() == Term::Kind::real) return {formula.real(), false};
  if (formula.kind() == Term::Kind::text) {
    const auto found = symbols.values.find(formula.name());
    require(found != symbols.values.end(), "no input gives the symbol '", formula.name(), "'");
    return whole(found->second);
  }
  const Term& application = application_in(formula);
  std::vector<Quantity> operands;
  for (const Term& operand : application.items()) operands.push_back(evaluate(operand, symbols));
  return model::apply(application.key(), operands);
}

}  // namespace

Quantity apply(const std::string& function, const std::vector<Quantity>& operands) {
  if (operands.empty()) return constant(function);
  if (operands.size() == 1) return of_one(function, operands[0]);
  if (operands.size() == 3 && function == "where") return operands[operands[0].number.is_zero() ? 2 : 1];
  Quantity result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = of_two(function, result, operands[i]);
  return result;
}

Scalar Symbols::number(const Term& formula) const { return evaluate(formula, *this).number; }

int64_t Symbols::integer(const Term& formula) const {
  const Quantity value = evaluate(formula, *this);
  require(value.is_integer, "an integer is needed, not ", value.number.real());
  return value.number.integer();
}

Dims Symbols::integers(const Term& formulas) const {
  Dims list;
  for (const Term& formula : formulas.items()) list.push_back(integer(formula));
  return list;
}

bool Symbols::knows(const Term& formula) const {
  std::set<std::string> unknowns;
  find_unknowns(formula, unknowns);
  return unknowns.empty();
}

void Symbols::find_unknowns(const Term& formula, std::set<std::string>& names) const {
  if (formula.kind() == Term::Kind::text && values.count(formula.name()) == 0) names.insert(formula.name());
  if (formula.kind() != Term::Kind::object) return;
  for (const Term& operand : application_in(formula).items()) find_unknowns(operand, names);
}

std::string text_of(const Term& formula) {
  if (formula.kind() == Term::Kind::integer) return concat(formula.integer());
  if (formula.kind() == Term::Kind::real) return concat(formula.real());
  if (formula.kind() == Term::Kind::text) return formula.name();
  const Term& application = application_in(formula);
  std::string operands;
  for (const Term& operand : application.items())
    operands += (operands.empty() ? "" : ", ") + text_of(operand);
  return application.key() + "(" + operands + ")";
}

}  // namespace rekindle::model
