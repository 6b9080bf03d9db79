#include "driver/metal/probe.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "driver/metal/api.h"
#include "driver/metal/device.h"

namespace rekindle::driver::metal {
namespace {

std::atomic<const Api*> loaded_api{nullptr};

// Larger groups would depend on how many registers each kernel gets.
constexpr int group_size = 256;

DeviceInfo describe(Id device, const Language& language) {
  DeviceInfo info;
  info.name = text_of(api().name(device));
  info.driver = "metal";
  info.toolchain =
      concat("Metal ", language.name(), ", macOS ", text_of(api().system_version(process_info())));
  info.prelude = "driver/metal/prelude.kernel";
  const bool is_slow = api().is_low_power(device);
  info.is_integrated = is_slow || (knows(device, "hasUnifiedMemory") && api().has_unified_memory(device));
  info.compiles_in_parallel = info.may_refuse_groups = true;
  info.total_memory = static_cast<int64_t>(api().working_set(device));
  Capabilities& can = info.capabilities;
  can.int64 = language.native_int64;
  can.subgroup_width = language.subgroup_width;
  can.watchdog = true;
  can.compute_units = is_slow ? 4 : 16;  // a guess: Metal does not tell
  can.max_group_size = group_size;
  can.max_buffers = buffer_slots - 2;
  can.local_memory = static_cast<int64_t>(api().max_local_memory(device));
  const Count longest = knows(device, "maxBufferLength") ? api().max_buffer_length(device) : Count{1} << 30;
  can.max_buffer_bytes =
      static_cast<int64_t>(std::min(longest, (Count{4} << 30) - (2 << 20)));  // 32-bit offsets
  can.unit = compute_unit_of(info.name);
  return info;
}

bool is_stronger(const std::shared_ptr<Device>& a, const std::shared_ptr<Device>& b) {
  return std::pair(!a->info().is_integrated, a->info().total_memory) >
         std::pair(!b->info().is_integrated, b->info().total_memory);
}

}  // namespace

const char* const framework_path =
    os::is_macos ? "/System/Library/Frameworks/Metal.framework/Metal" : "libMetal.so";

const Api& api() { return *loaded_api.load(std::memory_order_acquire); }

const Runtime& runtime() { return api().objc; }

void probe(Probe& found, const std::string& path) {
  // The framework's handle also finds the functions of the Objective-C runtime, which it links.
  const auto library = os::Library::first_of({path}, found.searched);
  if (!library) {
    found.problem = "Metal is part of macOS, and this system has none";
    found.remedy = "unset REKINDLE_DRIVER";
    return;
  }
  found.libraries.push_back(library.path());
  static const Api& messages = *new Api{{library}};  // tensors may be freed after static destructors have run
  loaded_api = &messages;

  const Pool pool;
  const Owned devices(api().copy_all_devices());
  for (Count index = 0; index < api().count(devices.get()); ++index) {
    Id device = api().element(devices.get(), index);
    if (knows(device, "maxThreadgroupMemoryLength") && api().max_threads(device).width >= group_size) {
      const Language language = choose_language(device, found.searched);
      found.devices.push_back(make_device(retained(device), describe(device, language), language));
    } else {
      found.searched.push_back(
          concat(text_of(api().name(device)), ": Metal 2 and work groups of ", group_size, " are needed"));
    }
  }
  std::stable_sort(found.devices.begin(), found.devices.end(), is_stronger);
  if (found.devices.empty()) {
    found.problem = "Metal shows no usable GPU";
    found.remedy =
        "use macOS 10.13 or later on a Mac from 2012 on. An NVIDIA card after Kepler needs NVIDIA's web "
        "driver, which ends at macOS 10.13";
  }
}

}  // namespace rekindle::driver::metal
