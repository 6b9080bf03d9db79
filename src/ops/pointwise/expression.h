#pragma once

#include <initializer_list>
#include <string_view>

#include "runtime/dtype.h"
#include "runtime/fault.h"

namespace rekindle::ops {

// The type of an expression's results, given the type T that it computes in.
enum class Result { same, boolean, real, complex };

// A pointwise operator, as statements in the kernel dialect on one line.
//
// They read the inputs a, b, c, d, e and the scalars s0 to s3, all of type T, and set y (and z, for a second
// output). K(0.5) is a constant of T's precision. A null text means that the operator refuses those dtypes.
struct Expression {
  const char* name;
  const char* floating;
  const char* integer = nullptr;  // bool too
  const char* complex = nullptr;
  Result result = Result::same;
  const char* library = nullptr;     // a kernel file of functions that the texts call
  const FaultSite* fault = nullptr;  // for texts that call REPORT_FAULT

  // Raises if the operator does not take the dtype.
  const char* text_for(Dtype dtype) const;
  Dtype result_for(Dtype dtype) const;
};

// For a text that serves every dtype, or every dtype that is not complex.
constexpr Expression for_all(const char* name, const char* text, Result result = Result::same) {
  return {name, text, text, text, result};
}
constexpr Expression for_real(const char* name, const char* text, Result result = Result::same) {
  return {name, text, text, nullptr, result};
}

// A static object of this type adds a family's expressions to the one table.
struct ExpressionTable {
  ExpressionTable(std::initializer_list<Expression> rows);
};

// Not for use while static objects are being made.
const Expression& expression(std::string_view name);

}  // namespace rekindle::ops
