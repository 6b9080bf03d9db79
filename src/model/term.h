// A JSON value from a file that nobody vouches for. Asking it for what it is not raises.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rekindle::model {

class Term {
 public:
  enum class Kind : uint8_t { null, integer, real, text, list, object };

  // Raises past the limit on nesting. True and false become 1 and 0.
  static Term parse(std::string_view json);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  int64_t integer() const;
  double real() const;
  const std::string& text() const;
  // Text that is short and has no control characters, so that it is safe to show.
  const std::string& name() const;
  const std::vector<Term>& items() const;

  const std::vector<Term>& members() const;
  const std::string& key() const;  // of a member; it is as safe as a name
  // An absent member is null.
  const Term& optional(std::string_view key) const;
  const Term& operator[](std::string_view key) const;

 private:
  friend class TermReader;
  void expect(Kind kind) const;

  Kind kind_ = Kind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string key_, text_;
  std::vector<Term> items_;
};

// As a JSON string.
std::string quoted(const std::string& text);

}  // namespace rekindle::model
