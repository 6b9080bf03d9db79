// What the library exports: ONNX Runtime's entry points, and those of the Python package.
#include <nlohmann/json.hpp>

#include "driver/discovery.h"
#include "onnx/conversion.h"
#include "onnx/provider/provider.h"
#include "runtime/counters.h"

#define REKINDLE_EXPORT extern "C" __attribute__((visibility("default")))

namespace rekindle::onnx {
namespace {

std::string option(const OrtSessionOptions* options, const char* name, const char* otherwise) {
  return Ort::ConstSessionOptions(options).GetConfigEntryOrDefault(
      concat("ep.rekindleexecutionprovider.", name).c_str(), otherwise);
}

Device& chosen_device(const OrtSessionOptions* options) {
  const std::string number = option(options, "device_id", "0");
  if (number.empty() || number.size() > 4 || number.find_first_not_of("0123456789") != std::string::npos)
    fail(ErrorKind::value, "device_id must be a GPU's number, not '", number, "'");
  Device& device = device_at(std::stoi(number));
  static const struct DrainsAtExit {
    ~DrainsAtExit() { drain_devices(); }
  } drains_at_exit{};
  return device;
}

// ONNX Runtime may not see an old GPU, and tensors come and go in the host's memory. So the provider is
// listed once, with the CPU, and an option picks the GPU.
void list_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware, size_t count,
                  OrtEpDevice** listed, size_t* listed_count) {
  const auto* const* cpu = std::find_if(hardware, hardware + count, [](const OrtHardwareDevice* device) {
    return Ort::GetApi().HardwareDevice_Type(device) == OrtHardwareDeviceType_CPU;
  });
  require(cpu != hardware + count, "ONNX Runtime lists no CPU");
  Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, *cpu, nullptr, nullptr, listed));
  *listed_count = 1;
}

struct Factory : OrtEpFactory {
  Release release;
};

OrtEpFactory* make_factory(const char* version) {
  auto* factory = new Factory{{}, Release(version)};
  factory->ort_version_supported = api_version;
  factory->GetName = [](auto) noexcept { return provider_name; };
  factory->GetVendor = [](auto) noexcept { return "Rekindle"; };
  factory->GetVendorId = [](auto) noexcept { return uint32_t{0}; };
  factory->GetVersion = [](auto) noexcept { return REKINDLE_VERSION; };
  factory->GetSupportedDevices = [](auto self, auto hardware, size_t count, auto listed, size_t,
                                    auto listed_count) noexcept {
    return guarded([&] { list_devices(self, hardware, count, listed, listed_count); });
  };
  factory->CreateEp = [](auto self, auto, auto, size_t, auto options, auto logger,
                         OrtEp** provider) noexcept {
    return guarded([&] {
      Device* const device = option(options, "capture", "0") == "1" ? nullptr : &chosen_device(options);
      *provider = new Provider(device, static_cast<Factory*>(self)->release, *logger);
    });
  };
  factory->ReleaseEp = [](auto, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
  factory->CreateAllocator = [](auto, auto, auto, OrtAllocator** none) noexcept -> OrtStatus* {
    return *none = nullptr, nullptr;
  };
  factory->ReleaseAllocator = [](auto, auto) noexcept {};
  factory->CreateDataTransfer = [](auto, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
    return *none = nullptr, nullptr;
  };
  factory->IsStreamAware = [](auto) noexcept { return false; };
  return factory;
}

// For Python: the JSON of {"result": ...} or {"error": text}, which lasts until the thread's next call.
template <class Job>
const char* reply(const Job& job) {
  thread_local std::string text;
  nlohmann::json answer;
  try {
    answer["result"] = job();
  } catch (const std::exception& error) {
    answer = {{"error", error.what()}};
  }
  return (text = answer.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)).c_str();
}

}  // namespace

REKINDLE_EXPORT OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                             const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                             size_t /*room*/, size_t* count) {
  Ort::InitApi(base->GetApi(api_version));
  return guarded([&] {
    factories[0] = make_factory(base->GetVersionString());
    *count = 1;
  });
}

REKINDLE_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

REKINDLE_EXPORT void rekindle_add_library_folder(const char* folder) {
  driver::add_library_folders({folder});
}

REKINDLE_EXPORT const char* rekindle_device_name(int device) {
  return reply([&] { return device_at(device).info().name; });
}

REKINDLE_EXPORT const char* rekindle_counters(int device) {
  return reply([&] {
    const MemoryStatistics memory = device_at(device).allocator().statistics();
    return nlohmann::json{{"launches", counters.launches.load()},
                          {"compiles", counters.compiles.load()},
                          {"bytes_to_host", counters.bytes_to_host.load()},
                          {"bytes_to_device", counters.bytes_to_device.load()},
                          {"memory_allocated", memory.allocated.bytes.all.current},
                          {"memory_reserved", memory.reserved.bytes.all.current},
                          {"max_memory_reserved", memory.reserved.bytes.all.peak}};
  });
}

// Of the model that this thread's last session with the option "capture" was made for.
REKINDLE_EXPORT const char* rekindle_convert(const char* path, const char* sizes) {
  return reply([&] {
    std::optional<Graph> graph = std::exchange(Provider::captured, std::nullopt);
    return graph ? nlohmann::json(convert(std::move(*graph), path, nlohmann::json::parse(sizes)))
                 : nlohmann::json();
  });
}

}  // namespace rekindle::onnx
