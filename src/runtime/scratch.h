#pragma once

#include "runtime/device.h"
#include "runtime/view.h"

namespace rekindle {

// A contiguous temporary tensor. It may go out of scope while its stream's work on it is still queued.
class Scratch : public View {
 public:
  Scratch(Stream& stream, Dtype element, const Dims& shape)
      : View(View::contiguous(0, element, shape)), allocator_(stream.device().allocator()) {
    address = allocator_.allocate(count() * size_of(element), stream.queue());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { allocator_.free(address); }

 private:
  Allocator& allocator_;
};

}  // namespace rekindle
