#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace rekindle {

enum class ErrorKind { runtime, value, index, unsupported, out_of_memory };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// A framework adapter installs a function that throws the framework's own exception for each kind.
// Code that recovers from a failure must therefore catch std::exception, not Error.
using ErrorThrower = void (*)(ErrorKind, const std::string&);
void set_error_thrower(ErrorThrower thrower);

[[noreturn]] void throw_error(ErrorKind kind, const std::string& message);

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(ErrorKind kind, const Parts&... parts) {
  throw_error(kind, concat(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::runtime, parts...);
}

// "1.50 GiB", for messages.
std::string format_bytes(uint64_t bytes);

}  // namespace rekindle
