#include "driver/cuda/probe.h"

#include <array>

#include "base/settings.h"
#include "driver/cuda/device.h"

namespace rekindle::driver::cuda {
namespace {

constexpr const char* mac_remedy =
    "with an NVIDIA card on macOS 10.13, install NVIDIA's web driver, CUDA driver 418.105 or later, and "
    "toolkit 10.1";

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

int attribute(const Api& api, int card, Attribute which) {
  int value = 0;
  REKINDLE_CUDA_CALL(api, cuDeviceGetAttribute, &value, which, card);
  return value;
}

Datasheet read_datasheet(const Api& api, int card, int architecture) {
  Datasheet sheet;
  sheet.compute_capability = architecture;
  if (api.cuDeviceGetUuid != nullptr) REKINDLE_CUDA_CALL(api, cuDeviceGetUuid, sheet.uuid.data(), card);
  sheet.cache_bytes = attribute(api, card, Attribute::l2_cache_size);
  sheet.clock_kilohertz = attribute(api, card, Attribute::clock_rate);
  sheet.memory_clock_kilohertz = attribute(api, card, Attribute::memory_clock_rate);
  sheet.memory_bus_bits = attribute(api, card, Attribute::memory_bus_width);
  sheet.threads_per_unit = attribute(api, card, Attribute::max_threads_per_multiprocessor);
  sheet.registers_per_unit = attribute(api, card, Attribute::max_registers_per_multiprocessor);
  return sheet;
}

DeviceInfo describe(const Api& api, int card, int architecture) {
  std::array<char, 256> name{};
  REKINDLE_CUDA_CALL(api, cuDeviceGetName, name.data(), name.size() - 1, card);
  size_t memory = 0;
  REKINDLE_CUDA_CALL(api, cuDeviceTotalMem_v2, &memory, card);
  DeviceInfo info;
  info.name = name.data();
  info.driver = "cuda";
  info.bus =
      concat(attribute(api, card, Attribute::pci_domain), ":", attribute(api, card, Attribute::pci_bus), ":",
             attribute(api, card, Attribute::pci_device));
  info.architecture = architecture;
  info.is_integrated = attribute(api, card, Attribute::integrated) != 0;
  info.prelude = "driver/cuda/prelude.kernel";
  info.total_memory = static_cast<int64_t>(memory);
  info.datasheet = read_datasheet(api, card, architecture);
  Capabilities& can = info.capabilities;
  can.fp64 = can.float_atomics = true;
  can.fp16 = architecture >= 60;
  can.matrix_units = architecture >= 70;
  can.bfloat16_units = architecture >= 80;
  can.byte_dots = architecture >= 61;
  can.watchdog = attribute(api, card, Attribute::kernel_timeout) != 0;
  can.subgroup_width = 32;
  can.compute_units = attribute(api, card, Attribute::multiprocessor_count);
  can.max_group_size = attribute(api, card, Attribute::max_threads_per_block);
  can.local_memory = attribute(api, card, Attribute::max_shared_memory_per_block);
  can.max_buffer_bytes = info.total_memory;
  can.unit = nvidia_compute_unit(architecture);
  return info;
}

// What to do about a card that no NVRTC serves. `wanted` is its capability, unless another is forced.
std::string remedy_for(int capability, int wanted, int driver_version) {
  if (wanted > capability) return "unset REKINDLE_CUDA_ARCH, which is above the card's capability";
  if (capability < 30) return "nothing serves this card: Rekindle needs capability 3.0 or later";
  if (os::is_macos) return mac_remedy;
  if (wanted < 35) {
    return concat(driver_version < 10010
                      ? "update NVIDIA's driver to 418 or later (470 is this card's last), and "
                      : "",
                  "install NVRTC 10, the last for this architecture: conda create -n cuda10 -c conda-forge "
                  "cudatoolkit=10.1. Without it, the card's OpenCL driver serves");
  }
  if (driver_version < 11000)
    return "update NVIDIA's driver to 450 or later, and pip install nvidia-cuda-nvrtc-cu11";
  return wanted > 90 ? "pip install nvidia-cuda-nvrtc-cu12, or set REKINDLE_NVRTC to one"
                     : "pip install nvidia-cuda-nvrtc-cu11, or set REKINDLE_NVRTC to one";
}

void add_card(Probe& found, const Api& api, int card, const std::vector<std::string>& paths) {
  int driver_version = 0;
  REKINDLE_CUDA_CALL(api, cuDriverGetVersion, &driver_version);
  const int capability = attribute(api, card, Attribute::compute_capability_major) * 10 +
                         attribute(api, card, Attribute::compute_capability_minor);
  const int forced = settings().cuda_architecture;
  const int wanted = forced != 0 ? forced : capability;
  const std::string need = concat("architecture ", wanted, " on a card of capability ", capability,
                                  " under CUDA driver ", version_text(driver_version));
  std::string cause;
  for (const std::string& path : paths) {
    const os::Library library(path);
    if (!library) {
      found.searched.push_back(library.error());
      continue;
    }
    const Compiler compiler(library);
    const auto target = compiler.target_for(capability, driver_version, forced);
    if (!target) {
      const char* why = compiler.oldest_architecture() > wanted ? " has dropped this architecture"
                        : compiler.version() > driver_version   ? " is newer than the driver"
                                                                : " cannot compile for this architecture";
      cause = concat(": NVRTC ", version_text(compiler.version()), why);
      found.searched.push_back(path + cause);
      continue;
    }
    DeviceInfo info = describe(api, card, target->architecture);
    info.toolchain =
        concat("CUDA driver ", version_text(driver_version), ", NVRTC ", version_text(compiler.version()),
               target->cubin ? ", sm_" : ", compute_", target->architecture);
    info.compiles_in_parallel = compiler.version() >= 12030;
    found.devices.push_back(make_device(api, card, std::move(info), compiler, *target));
    found.libraries.push_back(path);
    return;
  }
  found.problem = concat("found no NVRTC for ", need, cause);
  found.remedy = remedy_for(capability, wanted, driver_version);
}

}  // namespace

void probe(Probe& found, const std::vector<std::string>& package_folders) {
  const std::vector<std::string> linux_paths{"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"};
  const std::vector<std::string> macos_paths{"/usr/local/cuda/lib/libcuda.dylib",
                                             "/Library/Frameworks/CUDA.framework/CUDA"};
  const auto library = os::Library::first_of(os::is_macos ? macos_paths : linux_paths, found.searched);
  if (!library) {
    found.problem = "NVIDIA's driver is not installed";
    found.remedy =
        os::is_macos ? mac_remedy
                     : "with an NVIDIA card, install its driver (Debian: sudo apt-get install nvidia-driver)";
    return;
  }
  found.libraries.push_back(library.path());
  static const Api& api = *new Api{library};  // tensors may be freed after static destructors have run
  int count = 0;
  const Status status = api.cuInit(0);
  if (status == 0) REKINDLE_CUDA_CALL(api, cuDeviceGetCount, &count);
  if (count == 0) {
    found.problem = "NVIDIA's driver shows no card" + (status != 0 ? ": " + api.describe(status) : "");
    found.remedy = os::is_macos ? mac_remedy : "run nvidia-smi, and check CUDA_VISIBLE_DEVICES";
    return;
  }
  const auto paths = compiler_paths(package_folders);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int card = 0;
    REKINDLE_CUDA_CALL(api, cuDeviceGet, &card, ordinal);
    add_card(found, api, card, paths);
  }
}

}  // namespace rekindle::driver::cuda
