#include "driver/opencl/handles.h"

namespace rekindle::driver::opencl {
namespace {

cl_mem memory(Location at) { return static_cast<OpenClBuffer*>(at.buffer)->memory.get(); }

struct OpenClEvent final : Event {
  bool done() override {
    cl_int state = CL_COMPLETE;
    REKINDLE_OPENCL_CALL(clGetEventInfo, marker.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                         &state, nullptr);
    if (state < 0) check(state, "queued work");
    return state == CL_COMPLETE;
  }
  void wait() override {
    cl_event handle = marker.get();
    REKINDLE_OPENCL_CALL(clWaitForEvents, 1, &handle);
  }
  double milliseconds_since(Event& start) override {
    return static_cast<double>(nanoseconds() - static_cast<OpenClEvent&>(start).nanoseconds()) * 1e-6;
  }
  int64_t nanoseconds() const {
    cl_event handle = stamp.get();
    cl_ulong time = 0;
    REKINDLE_OPENCL_CALL(clWaitForEvents, 1, &handle);
    REKINDLE_OPENCL_CALL(clGetEventProfilingInfo, handle, CL_PROFILING_COMMAND_END, sizeof time, &time,
                         nullptr);
    return static_cast<int64_t>(time);
  }

  Owned<cl_event> marker, stamp;
  cl_context context = nullptr;
};

Owned<cl_event> mark(cl_command_queue queue, cl_event after) {
  cl_event event = nullptr;
  REKINDLE_OPENCL_CALL(clEnqueueMarkerWithWaitList, queue, after != nullptr ? 1 : 0,
                       after != nullptr ? &after : nullptr, &event);
  Owned<cl_event> owned(event);
  REKINDLE_OPENCL_CALL(clFlush, queue);  // or polling the event might never see it finish
  return owned;
}

class OpenClQueue final : public Queue {
 public:
  OpenClQueue(Owned<cl_command_queue> queue, cl_context context, cl_command_queue clock)
      : queue_(std::move(queue)), context_(context), clock_(clock) {}

  void upload(Location to, const void* from, int64_t bytes) override {
    REKINDLE_OPENCL_CALL(clEnqueueWriteBuffer, queue_.get(), memory(to), CL_FALSE, to.offset, bytes, from, 0,
                         nullptr, nullptr);
  }
  void download(void* to, Location from, int64_t bytes) override {
    REKINDLE_OPENCL_CALL(clEnqueueReadBuffer, queue_.get(), memory(from), CL_FALSE, from.offset, bytes, to, 0,
                         nullptr, nullptr);
  }
  void copy(Location to, Location from, int64_t bytes) override {
    REKINDLE_OPENCL_CALL(clEnqueueCopyBuffer, queue_.get(), memory(from), memory(to), from.offset, to.offset,
                         bytes, 0, nullptr, nullptr);
  }

  void launch(Kernel& kernel, Grid grid, const Arguments& arguments) override {
    auto& ours = static_cast<OpenClKernel&>(kernel);
    cl_kernel handle = ours.kernel.get();
    const std::lock_guard lock(ours.mutex);
    for (int i = 0; i < arguments.buffer_count; ++i) {
      const Location at = arguments.buffers[i];
      const uint64_t serial = static_cast<OpenClBuffer*>(at.buffer)->serial;
      cl_mem buffer = memory(at);
      OpenClKernel::Bound& bound = ours.bound[i];
      if (bound.serial != serial)
        REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * i, sizeof(cl_mem), &buffer);
      if (bound.offset != at.offset)
        REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * i + 1, sizeof at.offset, &at.offset);
      bound = {serial, at.offset};
    }
    REKINDLE_OPENCL_CALL(clSetKernelArg, handle, 2 * arguments.buffer_count, arguments.parameter_bytes,
                         arguments.parameters);
    const std::array<size_t, 3> local{ours.group_size, 1, 1};
    const std::array<size_t, 3> global{grid.x * ours.group_size, static_cast<size_t>(grid.y),
                                       static_cast<size_t>(grid.z)};
    REKINDLE_OPENCL_CALL(clEnqueueNDRangeKernel, queue_.get(), handle,
                         grid.z > 1   ? 3
                         : grid.y > 1 ? 2
                                      : 1,
                         nullptr, global.data(), local.data(), 0, nullptr, nullptr);
  }

  std::shared_ptr<Event> record(bool timed) override {
    auto event = std::make_shared<OpenClEvent>();
    event->context = context_;
    event->marker = mark(queue_.get(), nullptr);
    if (timed) event->stamp = mark(clock_, event->marker.get());
    return event;
  }
  void wait_for(Event& event) override {
    auto& ours = static_cast<OpenClEvent&>(event);
    if (ours.context != context_) return ours.wait();  // queues cannot wait across contexts
    cl_event handle = ours.marker.get();
    REKINDLE_OPENCL_CALL(clEnqueueBarrierWithWaitList, queue_.get(), 1, &handle, nullptr);
  }
  void finish() override { REKINDLE_OPENCL_CALL(clFinish, queue_.get()); }

 private:
  Owned<cl_command_queue> queue_;
  cl_context context_;
  cl_command_queue clock_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(Owned<cl_command_queue> queue, cl_context context, cl_command_queue clock) {
  return std::make_unique<OpenClQueue>(std::move(queue), context, clock);
}

}  // namespace rekindle::driver::opencl
