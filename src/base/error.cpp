#include "base/error.h"

#include <array>
#include <atomic>
#include <iomanip>

#include "base/error_context.h"

namespace rekindle {
namespace {
std::atomic<ErrorThrower> installed_thrower{nullptr};
thread_local std::string subjects;
}  // namespace

ErrorContext::ErrorContext(const std::string& subject) : outer_length_(subjects.size()) {
  subjects += subject + ": ";
}

ErrorContext::~ErrorContext() { subjects.resize(outer_length_); }

void set_error_thrower(ErrorThrower thrower) { installed_thrower = thrower; }

void throw_error(ErrorKind kind, const std::string& message) {
  if (const ErrorThrower thrower = installed_thrower) thrower(kind, subjects + message);
  throw Error(kind, subjects + message);
}

std::string message_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Failure*>(&error);
  return ours != nullptr ? ours->message() : error.what();
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array<const char*, 5> units{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return concat(std::fixed, std::setprecision(unit == 0 ? 0 : 2), amount, " ", units[unit]);
}

}  // namespace rekindle
