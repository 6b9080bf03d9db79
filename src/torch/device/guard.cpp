// Devices, streams and events, as torch's guards, torch.Stream and torch.Event see them.
#include <c10/core/Allocator.h>

#include <utility>

#include "torch/device/current.h"
#include "torch/device/versions.h"

namespace rekindle::adapter {
namespace {

thread_local int device_in_use = 0;
thread_local std::array<uint8_t, max_devices> streams_in_use{};

int resolved(int device) {
  TORCH_CHECK(device < max_devices, "there is no device gpu:", device);
  return device < 0 ? device_in_use : device;
}

c10::Stream handle(int device, int number) {
  return c10::Stream(c10::Stream::UNSAFE,
                     c10::Device(gpu_type, static_cast<c10::DeviceIndex>(resolved(device))), number);
}

Event* event_of(void* event) { return static_cast<Event*>(event); }

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return gpu_type; }
  c10::Device getDevice() const override { return {gpu_type, static_cast<c10::DeviceIndex>(device_in_use)}; }
  void setDevice(c10::Device device) const override {
    device_in_use = device_at(resolved(device.index())).index();
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    device_in_use = std::max<int>(device.index(), 0);
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = getDevice();
    if (device != previous) setDevice(device);
    return previous;
  }
  c10::DeviceIndex deviceCount() const noexcept override {
    try {
      return static_cast<c10::DeviceIndex>(device_count());
    } catch (const c10::ValueError&) {  // a bad setting, which the first use of the device reports
      return 0;
    }
  }

  c10::Stream getStream(c10::Device device) const noexcept(!REKINDLE_TORCH_SINCE(2, 11)) override {
    return handle(device.index(), streams_in_use[resolved(device.index())]);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return handle(device.index(), 0); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const REKINDLE_OVERRIDE_SINCE_2_7 {
    return handle(device.index(), device_at(resolved(device.index())).next_pooled_stream().number());
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*high_priority*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    const c10::Stream previous = getStream(stream.device());
    streams_in_use[previous.device_index()] = static_cast<uint8_t>(stream.id());
    return previous;
  }
  bool queryStream(const c10::Stream& stream) const override { return stream_of(stream).idle(); }
#if REKINDLE_TORCH_SINCE(2, 16)
  bool isStreamCapturing(const c10::Stream& stream) const override {
    return stream_of(stream).recording() != nullptr;
  }
#endif
  void synchronizeStream(const c10::Stream& stream) const override { stream_of(stream).synchronize(); }
  void synchronizeDevice(c10::DeviceIndex device) const REKINDLE_OVERRIDE_SINCE_2_7 {
    device_at(resolved(device)).synchronize();
  }
  void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override {
    const auto address = reinterpret_cast<Address>(memory.get());
    if (address != 0)
      device_at(device_of(address)).allocator().record_use(address, stream_of(stream).queue());
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
              c10::EventFlag flag) const override {
    auto* recorded = new Event(stream_of(stream), wants_timing(flag));
    delete event_of(std::exchange(*event, recorded));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    if (!in_bad_fork()) delete event_of(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) stream_of(stream).wait_for(*event_of(event));
  }
  bool queryEvent(void* event) const override { return event == nullptr || event_of(event)->query(); }
  void synchronizeEvent(void* event) const REKINDLE_OVERRIDE_SINCE_2_7 {
    if (event != nullptr) event_of(event)->wait();
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const REKINDLE_OVERRIDE_SINCE_2_7 {
    TORCH_CHECK(start != nullptr && end != nullptr,
                "Both events must be recorded before calculating elapsed time");
    return event_of(end)->milliseconds_since(*event_of(start));
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace

int current_device() { return device_in_use; }

Stream& current_stream(int device) {
  const int index = resolved(device);
  return device_at(index).stream(streams_in_use[index]);
}

Stream& stream_of(c10::Stream stream) {
  TORCH_CHECK(stream.device_type() == gpu_type, "expected a stream of a gpu device, but got one of ",
              stream.device());
  return device_at(resolved(stream.device_index())).stream(static_cast<int>(stream.id()));
}

}  // namespace rekindle::adapter
