#include "runtime/fault.h"

#include <mutex>
#include <vector>

namespace rekindle {
namespace {

struct Sites {
  std::mutex mutex;
  std::vector<std::pair<ErrorKind, std::string>> list;
};

Sites& sites() {
  static Sites& all = *new Sites;
  return all;
}

void substitute(std::string& text, const std::string& name, int64_t number) {
  if (const size_t at = text.find(name); at != std::string::npos)
    text.replace(at, name.size(), std::to_string(number));
}

}  // namespace

FaultSite::FaultSite(ErrorKind kind, std::string message) {
  const std::lock_guard lock(sites().mutex);
  sites().list.emplace_back(kind, std::move(message));
  number_ = static_cast<int>(sites().list.size());
}

void raise_fault(const FaultRecord& record) {
  std::unique_lock lock(sites().mutex);
  auto [kind, message] = sites().list.at(record.site - 1);
  lock.unlock();
  substitute(message, "{value}", record.value);
  substitute(message, "{bound}", record.bound);
  fail(kind, message, " (found by an earlier GPU operation, whose result is not valid)");
}

}  // namespace rekindle
