#include "driver/opencl/probe.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "driver/opencl/device.h"

namespace rekindle::driver::opencl {
namespace {

std::atomic<const Api*> loaded_api{nullptr};

constexpr cl_device_info pci_bus_info_khr = 0x410F, uuid_khr = 0x106A, kernel_timeout_nv = 0x4005;
constexpr cl_device_info capability_major_nv = 0x4000, capability_minor_nv = 0x4001;

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  REKINDLE_OPENCL_CALL(clGetDeviceInfo, device, name, sizeof value, &value, nullptr);
  return value;
}

std::string text_property(cl_device_id device, cl_device_info name) {
  size_t size = 0;
  REKINDLE_OPENCL_CALL(clGetDeviceInfo, device, name, 0, nullptr, &size);
  std::vector<char> text(size + 1);
  REKINDLE_OPENCL_CALL(clGetDeviceInfo, device, name, size, text.data(), nullptr);
  return text.data();
}

std::shared_ptr<Device> describe(cl_platform_id platform, cl_device_id device) {
  const std::string extensions = text_property(device, CL_DEVICE_EXTENSIONS);
  const auto has = [&](const char* extension) { return extensions.find(extension) != std::string::npos; };
  const std::string maker = text_property(device, CL_DEVICE_VENDOR);
  Features features;
  features.intel = maker.find("Intel") != std::string::npos;
  features.nvidia = has("cl_nv_compiler_options");
  features.reports_free_memory = has("cl_amd_device_attribute_query");
  std::array<char, 256> platform_name{};
  REKINDLE_OPENCL_CALL(clGetPlatformInfo, platform, CL_PLATFORM_NAME, platform_name.size(),
                       platform_name.data(), nullptr);
  const bool is_mesa = std::string_view(platform_name.data()) == "rusticl";
  features.exact_division = (property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                             CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;

  DeviceInfo info;
  info.name = text_property(device, CL_DEVICE_NAME);
  info.driver = "opencl";
  info.toolchain =
      concat(text_property(device, CL_DEVICE_VERSION), ", driver ", text_property(device, CL_DRIVER_VERSION));
  info.prelude = "driver/opencl/prelude.kernel";
  info.is_cpu = (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  info.runs_threads_in_turn = info.is_cpu && !is_mesa;  // Mesa puts them into vector lanes
  // For any kernel NVIDIA's driver answers 256, and Mesa 22 the width of a subgroup.
  info.may_refuse_groups = !features.nvidia && !is_mesa;
  info.is_integrated = property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  if (has("cl_khr_pci_bus_info")) {
    const auto address = property<std::array<cl_uint, 4>>(device, pci_bus_info_khr);
    info.bus = concat(address[0], ":", address[1], ":", address[2]);
  }
  info.total_memory = static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE));
  Datasheet& sheet = info.datasheet;
  if (has("cl_nv_device_attribute_query")) {
    sheet.compute_capability = static_cast<int>(property<cl_uint>(device, capability_major_nv) * 10 +
                                                property<cl_uint>(device, capability_minor_nv));
  }
  if (has("cl_khr_device_uuid")) sheet.uuid = property<decltype(sheet.uuid)>(device, uuid_khr);
  sheet.cache_bytes = static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE));
  sheet.clock_kilohertz = static_cast<int>(property<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY) * 1000);
  Capabilities& can = info.capabilities;
  can.fp64 = has("cl_khr_fp64");
  can.fp16 = has("cl_khr_fp16");
  // Only NVIDIA's driver tells, so any other GPU is taken to have one.
  can.watchdog =
      has("cl_nv_device_attribute_query") ? property<cl_bool>(device, kernel_timeout_nv) != 0 : !info.is_cpu;
  can.byte_dots = features.nvidia && sheet.compute_capability >= 61;
  can.matrix_units = features.nvidia && sheet.compute_capability >= 70;
  can.bfloat16_units = features.nvidia && sheet.compute_capability >= 80;
  can.subgroup_width = features.nvidia ? 32 : 0;
  can.compute_units = static_cast<int>(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS));
  can.max_group_size = static_cast<int>(property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  can.local_memory = static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  can.max_buffer_bytes = static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  can.queue_deadline = features.intel && !info.is_cpu;
  can.unit =
      sheet.compute_capability != 0 ? nvidia_compute_unit(sheet.compute_capability) : compute_unit_of(maker);
  if (os::is_macos) {  // Apple's drivers claim more than their kernels and buffers can have
    can.max_group_size = std::min(can.max_group_size, 256);
    can.max_buffer_bytes = std::min(can.max_buffer_bytes, (int64_t{2} << 30) - (2 << 20));
  }
  return make_device(device, std::move(info), features);
}

void add_platform(Probe& found, cl_platform_id platform) {
  cl_uint count = 0;
  if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) return;
  std::vector<cl_device_id> devices(count);
  REKINDLE_OPENCL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  for (cl_device_id device : devices) {
    const std::string version = text_property(device, CL_DEVICE_VERSION);
    if (os::is_macos && (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0) {
      found.searched.push_back(concat(text_property(device, CL_DEVICE_NAME),
                                      ": Apple's CPU device cannot run work groups with barriers"));
    } else if (version >= "OpenCL 1.2" && property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= 256) {
      found.devices.push_back(describe(platform, device));
    } else {
      found.searched.push_back(concat(text_property(device, CL_DEVICE_NAME), " (", version,
                                      "): OpenCL 1.2 and work groups of 256 are needed"));
    }
  }
}

// The loader of NVIDIA's toolkit cuts this list at its first colon, in place. A child process would then lack
// the later drivers, and might run on the CPU.
cl_uint count_platforms() {
  constexpr const char* variable = "OCL_ICD_FILENAMES";
  const std::string drivers = os::environment(variable);
  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (os::environment(variable) != drivers) std::copy(drivers.begin(), drivers.end(), std::getenv(variable));
  return status == CL_SUCCESS ? count : 0;
}

}  // namespace

const Api& api() { return *loaded_api.load(std::memory_order_acquire); }

void probe(Probe& found) {
  const std::vector<std::string> linux_paths{"libOpenCL.so.1", "libOpenCL.so"};
  const std::vector<std::string> macos_paths{"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
  const auto library = os::Library::first_of(os::is_macos ? macos_paths : linux_paths, found.searched);
  if (!library) {
    found.problem = "the OpenCL loader is not installed";
    found.remedy = "sudo apt-get install ocl-icd-libopencl1 pocl-opencl-icd";
    return;
  }
  found.libraries.push_back(library.path());
  static const Api& functions = *new Api{library};  // tensors may be freed after static destructors have run
  loaded_api = &functions;

  if (cl_uint count = count_platforms(); count > 0) {
    std::vector<cl_platform_id> platforms(count);
    REKINDLE_OPENCL_CALL(clGetPlatformIDs, count, platforms.data(), nullptr);
    for (cl_platform_id platform : platforms) add_platform(found, platform);
  }
  if (found.devices.empty()) {
    const std::string vendors = os::environment("OCL_ICD_VENDORS");
    found.searched.push_back(vendors.empty() ? "/etc/OpenCL/vendors" : vendors + " (OCL_ICD_VENDORS)");
    found.problem = "no OpenCL driver shows a usable device";
    found.remedy =
        os::is_macos
            ? "this Mac shows OpenCL no GPU; a virtual machine usually has none"
            : "install the GPU's OpenCL driver (Debian: nvidia-opencl-icd or intel-opencl-icd; for a Radeon, "
              "mesa-opencl-icd 23.1 or later with RUSTICL_ENABLE=radeonsi), or run on the CPU: sudo apt-get "
              "install pocl-opencl-icd";
  }
}

}  // namespace rekindle::driver::opencl
