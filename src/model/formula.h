// Numbers that depend on a call's sizes. A formula is a number, a symbol's name, or {"function": [formulas]}.
#pragma once

#include <map>
#include <set>

#include "model/term.h"
#include "runtime/view.h"

namespace rekindle::model {

struct Quantity {
  Scalar number;
  bool is_integer;
};

// Raises where the arithmetic overflows or divides by zero, as all that follows does.
Quantity apply(const std::string& function, const std::vector<Quantity>& operands);

class Symbols {
 public:
  std::map<std::string, int64_t> values;

  Scalar number(const Term& formula) const;
  int64_t integer(const Term& formula) const;
  Dims integers(const Term& formulas) const;

  bool knows(const Term& formula) const;
  void find_unknowns(const Term& formula, std::set<std::string>& names) const;
};

// For people to read.
std::string text_of(const Term& formula);

}  // namespace rekindle::model
