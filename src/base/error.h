#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace rekindle {

enum class ErrorKind {
  runtime,
  value,
  index,
  unsupported,
  out_of_memory,
  compile,  // a driver's compiler rejected a kernel
  refused,  // a driver refused one call, which did nothing
  library,  // a vendor's library failed
  lost,     // work that was already queued did not run, or the whole device is gone
};

// A base of every error of ours, whichever framework's exception carries it.
class Failure {
 public:
  Failure(ErrorKind kind, const std::string& message) : kind_(kind), message_(message) {}
  ErrorKind kind() const { return kind_; }
  const char* message() const { return message_.what(); }

 private:
  ErrorKind kind_;
  std::runtime_error message_;  // a text whose copy cannot throw
};

class Error : public std::runtime_error, public Failure {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), Failure(kind, message) {}
};

// Without the trace that a framework may add.
std::string message_of(const std::exception& error);

// A framework adapter installs a function that throws the framework's own exception, as a Failure too.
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
