#include "driver/discovery.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/error.h"
#include "base/os.h"
#include "base/settings.h"
#include "driver/cuda/probe.h"
#include "driver/metal/probe.h"
#include "driver/opencl/probe.h"

namespace rekindle::driver {
namespace {

std::vector<std::string>& added_folders() {
  static std::vector<std::string> folders;
  return folders;
}

struct Api {
  const char* name;
  void (*probe)(Probe&);
  bool is_native = true;  // otherwise it is looked for only when REKINDLE_DRIVER names it
};

constexpr std::array<Api, 3> apis{{
    {"cuda", [](Probe& found) { cuda::probe(found, library_folders()); }},
    {"metal", [](Probe& found) { metal::probe(found, metal::framework_path); }, os::is_macos},
    {"opencl", opencl::probe},
}};

Probe run_probe(const Api& api) {
  Probe found;
  found.driver = api.name;
  try {
    api.probe(found);
  } catch (const std::exception& error) {  // one broken driver must not hide the others
    found.problem = error.what();
    found.remedy = "reinstall the GPU's driver";
  }
  return found;
}

bool is_integrated(const std::shared_ptr<Device>& device) { return device->info().is_integrated; }

// One driver lists a card once. Drivers differ in whether a name starts with the maker's.
bool is_same_card(const DeviceInfo& a, const DeviceInfo& b) {
  if (!a.bus.empty() && !b.bus.empty()) return a.bus == b.bus;
  return a.driver != b.driver &&
         (a.name.find(b.name) != std::string::npos || b.name.find(a.name) != std::string::npos);
}

}  // namespace

void add_library_folders(const std::vector<std::string>& folders) {
  added_folders().insert(added_folders().end(), folders.begin(), folders.end());
}

const std::vector<std::string>& library_folders() { return added_folders(); }

std::vector<Probe> probe_all() {
  const std::string& wanted = settings().driver;  // a bad variable is the user's error, not a driver's
  std::vector<Probe> probes;
  for (const Api& api : apis) {
    if (api.is_native || wanted == api.name) probes.push_back(run_probe(api));
  }
  return probes;
}

Selection merge_probes(const std::vector<Probe>& probes, bool keeps_integrated) {
  Selection gpus, processors;
  for (const Probe& found : probes) {
    // Drivers name an integrated GPU differently, and a machine has only one.
    const bool takes_integrated = std::none_of(gpus.devices.begin(), gpus.devices.end(), is_integrated);
    for (const auto& device : found.devices) {
      const DeviceInfo& info = device->info();
      const auto is_it = [&](const auto& known) { return is_same_card(known->info(), info); };
      if (info.is_cpu) {
        processors.devices.push_back(device);
      } else if ((takes_integrated || !info.is_integrated) &&
                 std::none_of(gpus.devices.begin(), gpus.devices.end(), is_it)) {
        gpus.devices.push_back(device);
      }
    }
    processors.why_empty += concat("\n  ", found.driver, ": ", found.problem, ". To mend it: ", found.remedy);
  }
  const auto integrated =
      std::stable_partition(gpus.devices.begin(), gpus.devices.end(), std::not_fn(is_integrated));
  // Beside a discrete card, an integrated GPU would only slow a parallel job down.
  if (!keeps_integrated && integrated != gpus.devices.begin())
    gpus.devices.erase(integrated, gpus.devices.end());
  return gpus.devices.empty() ? processors : gpus;
}

Selection select_devices() {
  const std::string& wanted = settings().driver;
  const auto& visible = settings().visible_devices;
  if (visible && visible->empty()) return {{}, "\n  REKINDLE_VISIBLE_DEVICES hides every device"};
  std::vector<Probe> probes;
  for (const Api& api : apis) {
    if (wanted.empty() ? api.is_native : wanted == api.name) probes.push_back(run_probe(api));
  }
  Selection all = merge_probes(probes, visible.has_value());
  if (!visible || all.devices.empty()) return all;
  Selection chosen;
  for (const int index : *visible) {
    if (index >= static_cast<int>(all.devices.size())) {
      fail(ErrorKind::value, "REKINDLE_VISIBLE_DEVICES names the device ", index, ", but this machine has ",
           all.devices.size(), ", numbered from 0");
    }
    chosen.devices.push_back(all.devices[index]);
  }
  return chosen;
}

Capabilities apply_profile(Capabilities capabilities, const std::string& profile) {
  if (profile.empty()) return capabilities;
  const auto cap = [](auto& limit, auto most) {
    limit = std::min<std::decay_t<decltype(limit)>>(limit, most);
  };
  capabilities.fp16 = capabilities.matrix_units = capabilities.bfloat16_units = capabilities.byte_dots =
      false;
  capabilities.watchdog = true;
  if (profile == "kepler") {
    cap(capabilities.local_memory, 48 << 10);
    cap(capabilities.max_group_size, 1024);
    cap(capabilities.unit.local_memory, nvidia_compute_unit(35).local_memory);
    return capabilities;
  }
  capabilities.fp64 = capabilities.float_atomics = false;
  capabilities.subgroup_width = 0;
  cap(capabilities.local_memory, 32 << 10);
  cap(capabilities.max_group_size, 256);
  cap(capabilities.max_buffer_bytes, (int64_t{2} << 30) - (2 << 20));
  if (profile == "metal2") {
    capabilities.int64 = false;
    cap(capabilities.max_buffers, 29);  // of 31 slots, the offsets and the parameters take two
    capabilities.unit = nvidia_compute_unit(30);
  } else {
    capabilities.unit = compute_unit_of("Intel");
    capabilities.queue_deadline = true;
  }
  return capabilities;
}

}  // namespace rekindle::driver
