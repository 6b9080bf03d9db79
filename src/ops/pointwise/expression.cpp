#include "ops/pointwise/expression.h"

#include <unordered_map>

namespace rekindle::ops {
namespace {

std::unordered_map<std::string_view, Expression>& table() {
  static auto& rows = *new std::unordered_map<std::string_view, Expression>;
  return rows;
}

}  // namespace

ExpressionTable::ExpressionTable(std::initializer_list<Expression> rows) {
  for (const Expression& row : rows)
    require(table().emplace(row.name, row).second, "two expressions are named ", row.name);
}

const Expression& expression(std::string_view name) {
  const auto found = table().find(name);
  require(found != table().end(), "no expression is named ", name);
  return found->second;
}

const char* Expression::text_for(Dtype dtype) const {
  const char* text = is_integer(dtype) ? integer : is_complex(dtype) ? complex : floating;
  if (text == nullptr) fail(ErrorKind::unsupported, "\"", name, "\" not implemented for '", dtype, "'");
  return text;
}

Dtype Expression::result_for(Dtype dtype) const {
  switch (result) {
    case Result::boolean:
      return Dtype::b8;
    case Result::real:
      return real_part_of(dtype);
    case Result::complex:
      return needs_fp64(dtype) ? Dtype::c128 : Dtype::c64;
    default:
      return dtype;
  }
}

}  // namespace rekindle::ops
