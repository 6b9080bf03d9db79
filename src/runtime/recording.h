// Work that a stream was given, kept instead of run, so that it can run many times on the same memory.
#pragma once

#include <functional>
#include <set>

#include "runtime/random_state.h"
#include "runtime/submission.h"

namespace rekindle {

class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // A launch's random state, and where its parameters hold that.
  struct Draw {
    std::shared_ptr<const RandomState> state;
    size_t at = 0;
  };

  // Recordings with one `pool`, which is not zero, reuse each other's freed memory. Nothing else does.
  Recording(Stream& stream, uint64_t pool);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // For a stream that waits for a recorded event. All work keeps the one order in which it was given.
  void join(Stream& stream);
  bool is_open() const { return is_open_; }
  void end();
  // On any stream of the device.
  void replay(Stream& stream);
  Device& device() const { return device_; }

  void add(const Submission& submission, const driver::Arguments& arguments, Draw draw);
  // Work that is no launch, on this device memory.
  void add(std::function<void(Stream&)> work, const std::vector<Address>& memory);
  void before_each_replay(std::function<void()> job);
  void keep_alive(std::shared_ptr<const void> object);

  // A framework can name the operator that this thread runs, for errors.
  static inline std::atomic<std::string (*)()> name_current_operator{nullptr};
  // Raises if the stream is being recorded. `deed` completes "it ...".
  static void refuse(const Stream& stream, const char* deed) {
    if (stream.recording() != nullptr) refuse(deed);
  }
  [[noreturn]] static void refuse(const char* deed);

 private:
  struct Step {
    std::function<void(Stream&)> work;  // or else a launch
    Submission submission{};
    std::vector<driver::Location> buffers{};
    std::vector<unsigned char> parameters{};
    Draw draw{};
  };

  void release_streams();
  void keep_segment(const driver::Buffer& buffer);

  Device& device_;
  const uint64_t pool_;
  std::atomic<bool> is_open_{true};
  std::mutex mutex_;
  std::vector<Stream*> recorded_;
  std::set<Stream*> replaying_;
  std::vector<Step> steps_;
  std::vector<std::function<void()>> preparations_;
  std::set<std::shared_ptr<const void>> kept_;
  std::unique_ptr<driver::Batch> batch_;
};

}  // namespace rekindle
