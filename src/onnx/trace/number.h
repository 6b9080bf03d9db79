// A number on the host. One that depends on a call's sizes has its value for this call, and says so.
#pragma once

#include <memory>
#include <vector>

#include "model/formula.h"

namespace rekindle::onnx {

class Number;
using Numbers = std::vector<Number>;
using Integers = std::vector<int64_t>;

class Number {
 public:
  Number(int64_t value) : value_{value, true} {}
  Number(int value) : Number(int64_t{value}) {}
  Number(double value) : value_{value, false} {}

  // What is computed from a symbol keeps its formula, for a model file.
  static Number symbol(const std::string& name, int64_t value);
  // The same value, as one that varies and has no formula.
  Number varying() const;
  // The functions are those of a model file's formulas.
  static Number apply(const char* function, const Numbers& operands);

  bool varies() const { return formula_ != nullptr; }
  bool is_always(double value) const { return !varies() && value_.number.real() == value; }
  bool is_integer() const { return value_.is_integer; }
  // Only a trace may branch on this: see `holds` and `fixed`.
  const Scalar& now() const { return value_.number; }
  // Of a formula: its function, or without operands its symbol.
  const std::string& head() const;
  const Numbers& operands() const;

 private:
  struct Formula;
  static const std::shared_ptr<const Formula>& no_formula();

  model::Quantity value_;
  std::shared_ptr<const Formula> formula_;
};

Number operator+(const Number& a, const Number& b);
Number operator*(const Number& a, const Number& b);
inline Number operator-(const Number& a) { return a * -1; }
inline Number operator-(const Number& a, const Number& b) { return a + -b; }
// Integers round down.
Number operator/(const Number& a, const Number& b);
inline Number operator==(const Number& a, const Number& b) { return Number::apply("eq", {a, b}); }
inline Number operator!=(const Number& a, const Number& b) { return Number::apply("ne", {a, b}); }
inline Number operator<(const Number& a, const Number& b) { return Number::apply("lt", {a, b}); }
inline Number operator<=(const Number& a, const Number& b) { return Number::apply("le", {a, b}); }
inline Number smaller(const Number& a, const Number& b) { return Number::apply("min", {a, b}); }
inline Number larger(const Number& a, const Number& b) { return Number::apply("max", {a, b}); }
inline Number real(const Number& a) { return Number::apply("float", {a}); }
// Rounded to float32.
inline Number single(const Number& a) { return Number::apply("single", {a}); }
Number choose(const Number& condition, const Number& then, const Number& otherwise);

inline Numbers numbers(const Integers& integers) { return {integers.begin(), integers.end()}; }
Number product(const Numbers& factors);
bool any_varies(const Numbers& list);
Dims sizes_now(const Numbers& shape);

}  // namespace rekindle::onnx
