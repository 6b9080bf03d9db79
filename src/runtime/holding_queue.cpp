#include "runtime/holding_queue.h"

#include "base/error.h"
#include "runtime/ledger.h"
#include "runtime/waiting.h"

namespace rekindle {
namespace {

constexpr size_t most_held = 8192;

}  // namespace

HoldingQueue::Held HoldingQueue::held_launch(std::shared_ptr<LateKernel> late, driver::Kernel* ready,
                                             driver::Grid grid, const driver::Arguments& arguments) {
  const auto* bytes = static_cast<const char*>(arguments.parameters);
  return {std::move(late), arguments.sender,
          [this, ready, grid, sender = arguments.sender,
           buffers = std::vector(arguments.buffers, arguments.buffers + arguments.buffer_count),
           parameters = std::vector(bytes, bytes + arguments.parameter_bytes)](driver::Kernel* compiled) {
            queue_->launch(ready != nullptr ? *ready : *compiled, grid,
                           {buffers.data(), static_cast<int>(buffers.size()), parameters.data(),
                            parameters.size(), sender});
          }};
}

void HoldingQueue::hold(std::shared_ptr<LateKernel> kernel, driver::Grid grid,
                        const driver::Arguments& arguments) {
  add(held_launch(std::move(kernel), nullptr, grid, arguments));
}

void HoldingQueue::launch(driver::Kernel& kernel, driver::Grid grid, const driver::Arguments& arguments) {
  if (!is_holding_ || arguments.sender == nullptr) return released().launch(kernel, grid, arguments);
  add(held_launch(nullptr, &kernel, grid, arguments));
}

void HoldingQueue::copy(driver::Location to, driver::Location from, int64_t bytes) {
  if (!is_holding_) return queue_->copy(to, from, bytes);
  add({nullptr, &Ledger::current(),
       [=, queue = queue_.get()](driver::Kernel*) { queue->copy(to, from, bytes); }});
}

void HoldingQueue::add(Held work) {
  const std::lock_guard lock(mutex_);
  held_.push_back(std::move(work));
  is_holding_ = true;
  send_held(held_.size() >= most_held);
}

void HoldingQueue::send_held(bool waits) {
  const Uninterrupted under_lock;
  for (; !held_.empty(); held_.pop_front()) {
    const Held& work = held_.front();
    if (!waits && work.late && work.late->if_ready() == nullptr) return;
    try {
      work.send(work.late ? &work.late->awaited() : nullptr);
    } catch (const std::exception& error) {
      work.sender->report_lost_launch(error);
    }
  }
  is_holding_ = false;
}

driver::Queue& HoldingQueue::released() {
  if (is_holding_) {
    const std::lock_guard lock(mutex_);
    send_held(true);
  }
  return *queue_;
}

void HoldingQueue::await_kernels() {
  while (is_holding_) {
    std::unique_lock lock(mutex_);
    send_held(false);
    if (held_.empty()) return;
    const std::shared_ptr<LateKernel> first = held_.front().late;
    lock.unlock();
    try {
      first->awaited();
    } catch (const Failure&) {  // sending meets it again, and tells the launch's sender
      released();
    }
  }
}

}  // namespace rekindle
