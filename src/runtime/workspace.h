// Memory that an operator borrows only to run faster.
#pragma once

#include <optional>

#include "base/recovery.h"
#include "runtime/scratch.h"

namespace rekindle {

inline int64_t workspace_limit(const Device& device) {
  return std::min<int64_t>(device.memory_limit() / 32, 256 << 20);
}

// Scratch memory that is missing when memory is short.
class Workspace {
 public:
  Workspace(Stream& stream, Dtype element, int64_t count) {
    attempt({ErrorKind::out_of_memory}, [&] { scratch_.emplace(stream, element, Dims{count}); });
  }

  const Scratch* get() const { return scratch_ ? &*scratch_ : nullptr; }
  explicit operator bool() const { return get() != nullptr; }
  const Scratch& operator*() const { return *get(); }
  const Scratch* operator->() const { return get(); }

 private:
  std::optional<Scratch> scratch_;
};

}  // namespace rekindle
