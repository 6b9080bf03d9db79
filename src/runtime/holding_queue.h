// Holds launches back while their kernels compile. The host runs ahead meanwhile, and so finds the other
// kernels that it needs, which then compile side by side.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "driver/timing.h"

namespace rekindle {

// A kernel that is being compiled in the background.
class LateKernel {
 public:
  virtual ~LateKernel() = default;
  virtual driver::Kernel* if_ready() = 0;
  // Raises if it does not compile.
  virtual driver::Kernel& awaited() = 0;
};

// Launches and copies line up behind a held launch. Every other call first waits for the kernels, and
// sends all that is held. A held launch that fails is reported to its sender.
class HoldingQueue final : public driver::Queue, public driver::TimesLaunches {
 public:
  explicit HoldingQueue(std::unique_ptr<driver::Queue> queue) : queue_(std::move(queue)) {}

  void hold(std::shared_ptr<LateKernel> kernel, driver::Grid grid, const driver::Arguments& arguments);
  // The only wait here that the user can interrupt, since the others may come under a lock.
  void await_kernels();

  void launch(driver::Kernel& kernel, driver::Grid grid, const driver::Arguments& arguments) override;
  void copy(driver::Location to, driver::Location from, int64_t bytes) override;
  driver::Interval timed_launch(driver::Kernel& kernel, driver::Grid grid,
                                const driver::Arguments& arguments) override {
    return driver::timed_launch(released(), kernel, grid, arguments);
  }
  void upload(driver::Location to, const void* from, int64_t bytes) override {
    released().upload(to, from, bytes);
  }
  void download(void* to, driver::Location from, int64_t bytes) override {
    released().download(to, from, bytes);
  }
  bool reaches(driver::Buffer& foreign) override { return queue_->reaches(foreign); }
  std::shared_ptr<driver::Event> record(bool timed) override { return released().record(timed); }
  void wait_for(driver::Event& event) override { released().wait_for(event); }
  void finish() override { released().finish(); }
  void* native() override { return released().native(); }
  bool begin_batch(std::unique_ptr<driver::Batch>& batch) override { return released().begin_batch(batch); }
  int end_batch() noexcept override { return queue_->end_batch(); }

 private:
  struct Held {
    std::shared_ptr<LateKernel> late;  // or null
    driver::Sender* sender;
    std::function<void(driver::Kernel*)> send;  // gets the late kernel
  };

  Held held_launch(std::shared_ptr<LateKernel> late, driver::Kernel* ready, driver::Grid grid,
                   const driver::Arguments& arguments);
  void add(Held work);
  void send_held(bool waits);  // the caller holds the lock
  driver::Queue& released();

  const std::unique_ptr<driver::Queue> queue_;
  std::mutex mutex_;
  std::deque<Held> held_;
  std::atomic<bool> is_holding_{false};
};

}  // namespace rekindle
