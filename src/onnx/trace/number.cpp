#include "onnx/trace/number.h"

namespace rekindle::onnx {

struct Number::Formula {
  std::string head;
  Numbers operands;
};

const std::shared_ptr<const Number::Formula>& Number::no_formula() {
  static const auto& none = *new std::shared_ptr<const Formula>(new Formula);
  return none;
}

Number Number::symbol(const std::string& name, int64_t value) {
  Number number(value);
  number.formula_ = std::make_shared<const Formula>(Formula{name, {}});
  return number;
}

Number Number::varying() const {
  Number number = *this;
  number.formula_ = no_formula();
  return number;
}

Number Number::apply(const char* function, const Numbers& operands) {
  std::vector<model::Quantity> values;
  for (const Number& operand : operands) values.push_back(operand.value_);
  Number result(0);
  result.value_ = model::apply(function, values);
  for (const Number& operand : operands) {
    if (operand.formula_ == no_formula()) return result.varying();
  }
  if (any_varies(operands)) result.formula_ = std::make_shared<const Formula>(Formula{function, operands});
  return result;
}

const std::string& Number::head() const { return formula_->head; }

const Numbers& Number::operands() const { return formula_->operands; }

Number operator+(const Number& a, const Number& b) {
  if (b.is_integer() && b.is_always(0)) return a;
  return a.is_integer() && a.is_always(0) ? b : Number::apply("add", {a, b});
}

Number operator*(const Number& a, const Number& b) {
  if (b.is_integer() && b.is_always(1)) return a;
  return a.is_integer() && a.is_always(1) ? b : Number::apply("mul", {a, b});
}

Number operator/(const Number& a, const Number& b) {
  if (b.is_integer() && b.is_always(1)) return a;
  return Number::apply(a.is_integer() && b.is_integer() ? "floordiv" : "div", {a, b});
}

Number choose(const Number& condition, const Number& then, const Number& otherwise) {
  if (condition.varies()) return Number::apply("where", {condition, then, otherwise});
  return condition.is_always(0) ? otherwise : then;
}

Number product(const Numbers& factors) {
  Number result = 1;
  for (const Number& factor : factors) result = result * factor;
  return result;
}

bool any_varies(const Numbers& list) {
  return std::any_of(list.begin(), list.end(), [](const Number& number) { return number.varies(); });
}

Dims sizes_now(const Numbers& shape) {
  Dims sizes;
  for (const Number& size : shape) sizes.push_back(size.now().integer());
  return sizes;
}

}  // namespace rekindle::onnx
