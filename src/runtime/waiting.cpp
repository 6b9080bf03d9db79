#include "runtime/waiting.h"

#include <algorithm>
#include <iostream>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/settings.h"

namespace rekindle {

using namespace std::chrono_literals;

Wait::Wait() {
  if (const auto make = InterruptSource::make.load(); make != nullptr && !Uninterrupted::is_on())
    source_ = make();
}

void Wait::check() {
  if (source_) source_->check();
}

void Wait::count_as_preparing() const {
  static std::mutex mutex;
  static Clock::time_point counted_until;  // waits overlap, and each moment counts once
  static Clock::duration total;
  static bool explained = false;
  const std::lock_guard lock(mutex);
  const Clock::time_point now = Clock::now();
  if (start_ > counted_until + 1s) total = {};
  total += now - std::max(start_, counted_until);
  counted_until = now;
  if (explained || total < 5s) return;
  explained = true;
  std::cerr << concat("Rekindle is compiling and tuning kernels for this GPU. It keeps them in ",
                      settings().cache_folder, ", so later runs start faster.\n");
}

void Wait::until(const std::function<bool()>& done) {
  for (Clock::time_point checked = start_; !done();) {
    const Clock::time_point now = Clock::now();
    if (now - checked > check_period) {
      check();
      checked = now;
    }
    if (now - start_ < 10ms) {  // a sleep takes some 0.1 ms more than it is asked to
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start_) / 500, 1ms));
    }
  }
}

}  // namespace rekindle
