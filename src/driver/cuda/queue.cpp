#include "driver/cuda/queue.h"

#include <atomic>
#include <thread>
#include <utility>

#include "driver/cuda/graphs.h"

namespace rekindle::driver::cuda {
namespace {

struct CudaEvent final : Event, Owned<EventHandle, &Api::cuEventDestroy_v2> {
  CudaEvent(Context& context, bool timed) : Owned(context) {
    constexpr unsigned disable_timing = 2;
    REKINDLE_CUDA_IN_CONTEXT(cuEventCreate, &handle, timed ? 0 : disable_timing);
  }
  bool done() override {
    const Api& api = context_.enter();
    const Status status = api.cuEventQuery(handle);
    if (status != not_ready) check(api, status, "cuEventQuery");
    return status != not_ready;
  }
  void wait() override { REKINDLE_CUDA_IN_CONTEXT(cuEventSynchronize, handle); }
  double milliseconds_since(Event& start) override {
    float milliseconds = 0;
    REKINDLE_CUDA_IN_CONTEXT(cuEventElapsedTime, &milliseconds, static_cast<CudaEvent&>(start).handle,
                             handle);
    return milliseconds;
  }
};

class CudaQueue final : public Queue, Owned<StreamHandle, &Api::cuStreamDestroy_v2> {
 public:
  CudaQueue(Context& context, bool is_default) : Owned(context) {
    constexpr unsigned non_blocking = 1;
    REKINDLE_CUDA_IN_CONTEXT(cuStreamCreate, &handle, is_default ? 0 : non_blocking);
  }
  void upload(Location to, const void* from, int64_t bytes) override {
    REKINDLE_CUDA_IN_CONTEXT(cuMemcpyHtoDAsync_v2, pointer(to), from, bytes, in_order());
  }
  void download(void* to, Location from, int64_t bytes) override {
    REKINDLE_CUDA_IN_CONTEXT(cuMemcpyDtoHAsync_v2, to, pointer(from), bytes, in_order());
  }
  void copy(Location to, Location from, int64_t bytes) override {
    const Context& target = static_cast<CudaBuffer*>(to.buffer)->context();
    if (&target == &context_) {
      REKINDLE_CUDA_IN_CONTEXT(cuMemcpyDtoDAsync_v2, pointer(to), pointer(from), bytes, in_order());
      return;
    }
    context_.approach(target);
    REKINDLE_CUDA_IN_CONTEXT(cuMemcpyPeerAsync, pointer(to), target.handle(), pointer(from),
                             context_.handle(), bytes, in_order());
  }
  bool reaches(Buffer& foreign) override { return dynamic_cast<CudaBuffer*>(&foreign) != nullptr; }
  void launch(Kernel& kernel, Grid grid, const Arguments& arguments) override {
    if (batch_owner_.load() == std::this_thread::get_id() && arguments.sender != nullptr) {
      const std::lock_guard lock(batch_mutex_);
      return batch_->add(kernel, grid, arguments);
    }
    thread_local KernelCall call;
    call.assign(kernel, grid, arguments);
    call.launch(context_, in_order());
  }
  std::shared_ptr<Event> record(bool timed) override {
    auto event = std::make_shared<CudaEvent>(context_, timed);
    REKINDLE_CUDA_IN_CONTEXT(cuEventRecord, event->handle, in_order());
    return event;
  }
  void wait_for(Event& event) override {
    const auto* ours = dynamic_cast<CudaEvent*>(&event);
    if (ours == nullptr) return event.wait();
    REKINDLE_CUDA_IN_CONTEXT(cuStreamWaitEvent, in_order(), ours->handle, 0);
  }
  void finish() override { REKINDLE_CUDA_IN_CONTEXT(cuStreamSynchronize, in_order()); }
  void* native() override {
    context_.enter();
    return in_order();
  }

  bool begin_batch(std::unique_ptr<Batch>& batch) override {
    const std::lock_guard lock(batch_mutex_);
    if (batch_ != nullptr || !context_.enter().has_graphs()) return false;
    if (!batch) batch = std::make_unique<GraphBatch>(context_);
    batch_ = static_cast<GraphBatch*>(batch.get());
    batch_->begin(handle);
    batch_owner_ = std::this_thread::get_id();
    return true;
  }
  int end_batch() noexcept override {
    const std::lock_guard lock(batch_mutex_);
    GraphBatch& ending = *std::exchange(batch_, nullptr);
    ending.submit();
    batch_owner_ = std::thread::id();  // not sooner, or another thread's work could overtake the batch
    return ending.launches_in_graphs();
  }

 private:
  // The stream, once it has all earlier launches.
  StreamHandle in_order() {
    if (batch_owner_.load() != std::thread::id()) {
      const std::lock_guard lock(batch_mutex_);
      if (batch_ != nullptr) batch_->submit();
    }
    return handle;
  }

  std::mutex batch_mutex_;
  std::atomic<std::thread::id> batch_owner_{std::thread::id()};
  GraphBatch* batch_ = nullptr;
};

}  // namespace

std::unique_ptr<Queue> make_queue(Context& context, bool is_default) {
  return std::make_unique<CudaQueue>(context, is_default);
}

}  // namespace rekindle::driver::cuda
