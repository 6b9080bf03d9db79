#include "tensorflow/executor.h"

#include <cstdlib>

#include "ops/copy/copy.h"
#include "runtime/device.h"
#include "runtime/ledger.h"
#include "runtime/peer_copy.h"

void SP_Stream_st::upload(rekindle::Address to, const void* from, int64_t bytes) {
  constexpr int64_t most_staged_bytes = 16 << 20;
  std::unique_lock lock(staged_mutex_);
  for (; !staged_.empty() && staged_.front().end.done(); staged_.pop_front())
    staged_bytes_ -= static_cast<int64_t>(staged_.front().bytes.size());
  if (staged_bytes_ + bytes > most_staged_bytes) {
    lock.unlock();
    stream.start_upload(to, from, bytes);
    return stream.queue().finish();
  }
  std::vector<char> staged(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  stream.start_upload(to, staged.data(), bytes);
  const rekindle::Event end = stream.end_of_transfer();
  staged_.push_back({std::move(staged), end});
  staged_bytes_ += bytes;
}

namespace rekindle::tf {
namespace {

using Memory = SP_DeviceMemoryBase;

SP_Stream_st& queue_of(const SP_Device* device) { return *static_cast<SP_Stream>(device->device_handle); }
Stream& stream_of(const SP_Device* device) { return queue_of(device).stream; }
Address address_of(const Memory* memory) { return reinterpret_cast<Address>(memory->opaque); }

// Unlike Stream::synchronize, this leaves a fault to its operator. TensorFlow aborts if a copy fails.
void finish(const SP_Device* device) {
  stream_of(device).queue().finish();
  Ledger::raise_any_lost_launch();
}

void wait(const SP_Device* device, TF_Status* status) {
  report_to(status, [&] { finish(device); });
}

void download(const SP_Device* device, void* to, const Memory* from, uint64_t bytes, TF_Status* status) {
  report_to(status, [&] {
    stream_of(device).start_download(to, address_of(from), bytes);
    finish(device);
  });
}

void upload(const SP_Device* device, Memory* to, const void* from, uint64_t bytes, TF_Status* status) {
  report_to(status, [&] { queue_of(device).upload(address_of(to), from, bytes); });
}

void copy(const SP_Device*, Memory* to, const Memory* from, uint64_t bytes, TF_Status* status) {
  if (bytes == 0) return;
  report_to(status, [&] {
    Stream& receiver = device_at(device_of(address_of(to))).stream();
    Stream& sender = device_at(device_of(address_of(from))).stream();
    if (&receiver == &sender) return sender.copy(address_of(to), address_of(from), bytes);
    copy_between(receiver, address_of(to), sender, address_of(from), bytes);
  });
}

template <class Pattern>
void repeat(const SP_Device* device, SP_Stream, Memory* to, Pattern pattern, uint64_t bytes,
            TF_Status* status) {
  const Dims shape{static_cast<int64_t>(bytes / sizeof pattern)};
  const View elements = View::contiguous(address_of(to), sizeof pattern == 1 ? Dtype::u8 : Dtype::u32, shape);
  report_to(status, [&] { ops::fill(stream_of(device), elements, int64_t{pattern}); });
}

void describe_memory(SP_StreamExecutor& executor) {
  executor.allocate = [](const SP_Device* device, uint64_t bytes, int64_t, Memory* memory) {
    Stream& stream = stream_of(device);
    memory->struct_size = SP_DEVICE_MEMORY_BASE_STRUCT_SIZE;
    memory->size = bytes;
    memory->opaque = nullptr;  // from which TensorFlow makes its own error
    if (bytes > static_cast<uint64_t>(stream.device().memory_limit())) return;
    report_to(Status(), [&] {
      memory->opaque = reinterpret_cast<void*>(stream.device().allocator().allocate(bytes, stream.queue()));
    });
  };
  executor.deallocate = [](const SP_Device* device, Memory* memory) {
    stream_of(device).device().allocator().free(address_of(memory));
  };
  executor.host_memory_allocate = [](const SP_Device*, uint64_t bytes) {
    void* memory = nullptr;
    return posix_memalign(&memory, Allocator::alignment, bytes) == 0 ? memory : nullptr;
  };
  executor.host_memory_deallocate = [](const SP_Device*, void* memory) { std::free(memory); };
  executor.get_allocator_stats = [](const SP_Device*, SP_AllocatorStats*) -> TF_Bool { return false; };
  executor.device_memory_usage = [](const SP_Device* device, int64_t* free, int64_t* total) -> TF_Bool {
    return report_to(Status(), [&] {
      *free = stream_of(device).device().allocator().available();
      *total = stream_of(device).device().info().total_memory;
    });
  };
}

void describe_copies(SP_StreamExecutor& executor) {
  executor.sync_memcpy_dtoh = download;
  executor.sync_memcpy_htod = upload;
  executor.sync_memcpy_dtod = copy;
  executor.memcpy_dtoh = [](auto device, SP_Stream, auto... rest) { download(device, rest...); };
  executor.memcpy_htod = [](auto device, SP_Stream, auto... rest) { upload(device, rest...); };
  executor.memcpy_dtod = [](auto device, SP_Stream, auto... rest) { copy(device, rest...); };
  executor.memset = repeat<uint8_t>;
  executor.memset32 = repeat<uint32_t>;
  executor.mem_zero = [](auto device, auto stream, auto to, auto bytes, auto status) {
    repeat(device, stream, to, uint8_t{0}, bytes, status);
  };
}

// For the functions that TensorFlow requires, and that have nothing to do here.
constexpr auto nothing = [](auto...) {};

// TensorFlow asks an event only whether a copy is through with the host's memory, and ours are on return.
// Its timers serve XLA alone.
void describe_order(SP_StreamExecutor& executor) {
  executor.create_stream = [](auto device, SP_Stream* stream, auto) { *stream = &queue_of(device); };
  executor.destroy_stream = nothing;
  executor.create_stream_dependency = nothing;
  executor.get_stream_status = nothing;
  executor.create_event = [](auto, SP_Event* event, auto) { *event = nullptr; };
  executor.destroy_event = nothing;
  executor.record_event = nothing;
  executor.wait_for_event = nothing;
  executor.get_event_status = [](auto...) { return SE_EVENT_COMPLETE; };
  executor.create_timer = [](auto, auto, TF_Status* status) {
    api.SetStatus(status, TF_UNIMPLEMENTED, "Rekindle's devices have no timers for TensorFlow");
  };
  executor.destroy_timer = nothing;
  executor.start_timer = nothing;
  executor.stop_timer = nothing;
  executor.synchronize_all_activity = wait;
  executor.block_host_for_event = [](auto device, SP_Event, auto status) { wait(device, status); };
  executor.block_host_until_done = [](auto device, SP_Stream, auto status) { wait(device, status); };
  executor.host_callback = [](auto device, SP_Stream, SE_StatusCallbackFn callback, void* data) -> TF_Bool {
    const Status status;
    const bool finished = report_to(status, [&] { finish(device); });
    callback(data, status);
    return finished;
  };
}

}  // namespace

void describe_devices(SP_PlatformFns& functions) {
  functions.create_device = [](const SP_Platform*, SE_CreateDeviceParams* parameters, TF_Status* status) {
    report_to(status, [&] {
      Device& device = device_at(parameters->ordinal);
      parameters->device->struct_size = SP_DEVICE_STRUCT_SIZE;
      parameters->device->ordinal = parameters->ordinal;
      parameters->device->hardware_name = device.info().name.c_str();
      // Never freed: a staged upload may outlive TensorFlow's device.
      parameters->device->device_handle = new SP_Stream_st(device.stream());
    });
  };
  functions.create_device_fns = [](auto, SE_CreateDeviceFnsParams* parameters, auto) {
    parameters->device_fns->struct_size = SP_DEVICE_FNS_STRUCT_SIZE;
    parameters->device_fns->get_numa_node = [](const SP_Device*) { return 0; };
  };
  functions.create_stream_executor = [](auto, SE_CreateStreamExecutorParams* parameters, auto) {
    parameters->stream_executor->struct_size = SP_STREAMEXECUTOR_STRUCT_SIZE;
    describe_memory(*parameters->stream_executor);
    describe_copies(*parameters->stream_executor);
    describe_order(*parameters->stream_executor);
  };
  functions.create_timer_fns = [](auto, SP_TimerFns* timers, auto) {
    timers->struct_size = SP_TIMER_FNS_STRUCT_SIZE;
    timers->nanoseconds = [](SP_Timer) { return uint64_t{0}; };
  };
  functions.destroy_device = nothing;
  functions.destroy_device_fns = nothing;
  functions.destroy_stream_executor = nothing;
  functions.destroy_timer_fns = nothing;
}

}  // namespace rekindle::tf
