#include <atomic>
#include <utility>

#include "driver/opencl/handles.h"
#include "driver/opencl/parameter_block.h"
#include "driver/timing.h"

namespace rekindle::driver::opencl {
namespace {

cl_mem memory(Location at) { return static_cast<OpenClBuffer*>(at.buffer)->memory.get(); }

// `block` holds the parameters of a kernel that takes them in memory. Gives the status of the launch itself.
cl_int enqueue(cl_command_queue queue, Kernel& kernel, Grid grid, const Arguments& arguments, cl_mem block,
               const cl_event* after = nullptr, cl_event* done = nullptr) {
  auto& ours = static_cast<OpenClKernel&>(kernel);
  cl_kernel handle = ours.kernel.get();
  const std::lock_guard lock(ours.mutex);
  for (int i = 0; i < arguments.buffer_count; ++i) {
    const Location at = arguments.buffers[i];
    const uint64_t serial = static_cast<OpenClBuffer*>(at.buffer)->serial;
    cl_mem buffer = memory(at);
    OpenClKernel::Bound& bound = ours.bound[i];
    const OpenClKernel::Bound before = std::exchange(bound, {});  // unknown, if a call fails
    if (before.serial != serial) REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * i, sizeof(cl_mem), &buffer);
    if (before.offset != at.offset)
      REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * i + 1, sizeof at.offset, &at.offset);
    bound = {serial, at.offset};
  }
  if (block != nullptr)
    REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * arguments.buffer_count, sizeof(cl_mem), &block);
  ours.parameters.set_vectors(handle, 2 * arguments.buffer_count, arguments);
  const std::array<size_t, 3> local{ours.group_size, 1, 1};
  const std::array<size_t, 3> global{grid.x * ours.group_size, static_cast<size_t>(grid.y),
                                     static_cast<size_t>(grid.z)};
  const cl_uint rank = grid.z > 1 ? 3 : grid.y > 1 ? 2 : 1;
  return api().clEnqueueNDRangeKernel(queue, handle, rank, nullptr, global.data(), local.data(),
                                      after != nullptr ? 1 : 0, after, done);
}

// Without a marker, it stands for work that was already finished.
struct OpenClEvent final : Event {
  bool done() override {
    if (!marker) return true;
    cl_int state = CL_COMPLETE;
    REKINDLE_OPENCL_CALL(clGetEventInfo, marker.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                         &state, nullptr);
    if (state < 0) check(state, "queued work", true);
    return state == CL_COMPLETE;
  }
  void wait() override {
    if (cl_event handle = marker.get()) REKINDLE_OPENCL_WAIT(clWaitForEvents, 1, &handle);
  }
  double milliseconds_since(Event& start) override {
    return static_cast<double>(nanoseconds() - static_cast<OpenClEvent&>(start).nanoseconds()) * 1e-6;
  }
  int64_t nanoseconds() const {
    cl_event handle = stamp.get();
    cl_ulong time = 0;
    REKINDLE_OPENCL_WAIT(clWaitForEvents, 1, &handle);
    REKINDLE_OPENCL_CALL(clGetEventProfilingInfo, handle, moment, sizeof time, &time, nullptr);
    return static_cast<int64_t>(time);
  }

  std::shared_ptr<std::remove_pointer_t<cl_event>> marker, stamp;
  cl_profiling_info moment = CL_PROFILING_COMMAND_END;
  cl_context context = nullptr;
};

// Stamps events on a queue of its own, so that launches do not pay for profiling.
class Clock {
 public:
  Clock(cl_context context, cl_device_id device, Features features)
      : queue_(REKINDLE_OPENCL_CREATE(clCreateCommandQueue, context, device, CL_QUEUE_PROFILING_ENABLE)),
        words_(REKINDLE_OPENCL_CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, 8, nullptr)),
        features_(features) {}

  // It copies a word, because NVIDIA's driver gives a marker no time.
  Owned<cl_event> stamp(cl_event after) {
    cl_event event = nullptr;
    REKINDLE_OPENCL_ENQUEUE(features_, clEnqueueCopyBuffer, queue_.get(), words_.get(), words_.get(), 0, 4, 4,
                            1, &after, &event);
    return flushed(event);
  }

  Owned<cl_event> launch(Kernel& kernel, Grid grid, const Arguments& arguments, cl_mem block,
                         cl_event after) {
    cl_event event = nullptr;
    check_command(features_, enqueue(queue_.get(), kernel, grid, arguments, block, &after, &event),
                  "clEnqueueNDRangeKernel");
    return flushed(event);
  }

 private:
  Owned<cl_event> flushed(cl_event event) {
    Owned<cl_event> owned(event);
    REKINDLE_OPENCL_WAIT(clFlush, queue_.get());
    return owned;
  }

  Owned<cl_command_queue> queue_;
  Owned<cl_mem> words_;
  Features features_;
};

class OpenClQueue final : public Queue, public TimesLaunches {
 public:
  OpenClQueue(cl_context context, cl_device_id device, Features features)
      : queue_(REKINDLE_OPENCL_CREATE(clCreateCommandQueue, context, device, 0)),
        context_(context),
        device_(device),
        features_(features) {}

  void upload(Location to, const void* from, int64_t bytes) override {
    count(api().clEnqueueWriteBuffer(queue_.get(), memory(to), CL_FALSE, to.offset, bytes, from, 0, nullptr,
                                     nullptr),
          "clEnqueueWriteBuffer");
  }
  void download(void* to, Location from, int64_t bytes) override {
    count(api().clEnqueueReadBuffer(queue_.get(), memory(from), CL_FALSE, from.offset, bytes, to, 0, nullptr,
                                    nullptr),
          "clEnqueueReadBuffer");
  }
  void copy(Location to, Location from, int64_t bytes) override {
    count(api().clEnqueueCopyBuffer(queue_.get(), memory(from), memory(to), from.offset, to.offset, bytes, 0,
                                    nullptr, nullptr),
          "clEnqueueCopyBuffer");
  }

  void launch(Kernel& kernel, Grid grid, const Arguments& arguments) override {
    const ParameterBlock::Use use = parameters_for(kernel, arguments);
    count(enqueue(queue_.get(), kernel, grid, arguments, use.memory), "clEnqueueNDRangeKernel");
  }

  // The kernel runs on the clock's queue, between the work before it and after it on this one.
  Interval timed_launch(Kernel& kernel, Grid grid, const Arguments& arguments) override {
    const std::lock_guard lock(recording_);
    const ParameterBlock::Use use = parameters_for(kernel, arguments);
    const auto end = std::make_shared<OpenClEvent>();
    end->marker = end->stamp = clock().launch(kernel, grid, arguments, use.memory, mark().get());
    end->context = context_;
    wait_for(*end);
    const auto start = std::make_shared<OpenClEvent>(*end);
    start->moment = CL_PROFILING_COMMAND_START;
    return {start, end};
  }

  // A new marker takes a while even on an idle queue, so with no new work the last event serves again.
  std::shared_ptr<Event> record(bool timed) override {
    const std::lock_guard lock(recording_);
    const uint64_t commands = commands_;
    if (!timed && commands == commands_at_latest_) return latest_;
    auto event = std::make_shared<OpenClEvent>();
    event->marker = mark();
    event->context = context_;
    if (timed) {
      event->stamp = clock().stamp(event->marker.get());
      hold_until(event->stamp.get());  // or the next kernel fills the card, and the stamp comes after it
    }
    commands_at_latest_ = commands;
    return latest_ = event;
  }
  void wait_for(Event& event) override {
    const auto* ours = dynamic_cast<OpenClEvent*>(&event);
    if (ours == nullptr || ours->context != context_)
      return event.wait();  // queues cannot wait across contexts
    hold_until(ours->marker.get());
  }
  void finish() override {
    const uint64_t commands = commands_;
    const cl_int status = api().clFinish(queue_.get());
    // A wait that failed may have left a transfer running, and the caller will free its host memory.
    if (status != CL_SUCCESS) api().clFinish(queue_.get());
    check(status, "clFinish", true);
    const std::lock_guard lock(recording_);
    commands_at_latest_ = commands;
    latest_ = finished_;
  }

 private:
  void count(cl_int status, const char* command) {
    check_command(features_, status, command);
    ++commands_;
  }
  void hold_until(cl_event event) {
    count(api().clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr),
          "clEnqueueBarrierWithWaitList");
  }
  ParameterBlock::Use parameters_for(Kernel& kernel, const Arguments& arguments) {
    if (!static_cast<OpenClKernel&>(kernel).parameters.is_in_memory()) return {};
    return parameter_block_.fill(context_, queue_.get(), features_, arguments);
  }
  Owned<cl_event> mark() {
    cl_event marker = nullptr;
    REKINDLE_OPENCL_ENQUEUE(features_, clEnqueueMarkerWithWaitList, queue_.get(), 0, nullptr, &marker);
    Owned<cl_event> owned(marker);
    REKINDLE_OPENCL_WAIT(clFlush, queue_.get());  // or polling the event might never see it finish
    return owned;
  }
  // The caller holds `recording_`.
  Clock& clock() {
    if (!clock_) clock_ = std::make_unique<Clock>(context_, device_, features_);
    return *clock_;
  }

  Owned<cl_command_queue> queue_;
  cl_context context_;
  cl_device_id device_;
  Features features_;
  ParameterBlock parameter_block_;
  std::atomic<uint64_t> commands_{0};
  std::mutex recording_;
  uint64_t commands_at_latest_ = 0;
  const std::shared_ptr<Event> finished_ = std::make_shared<OpenClEvent>();
  std::shared_ptr<Event> latest_ = finished_;
  std::unique_ptr<Clock> clock_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(cl_context context, cl_device_id device, Features features) {
  return std::make_unique<OpenClQueue>(context, device, features);
}

}  // namespace rekindle::driver::opencl
