// rekindle._C: what the Python layer cannot reach through torch's own interfaces.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/Generator.h>

#include "base/recovery.h"
#include "driver/discovery.h"
#include "ops/convolution/methods.h"
#include "ops/matmul/tiles.h"
#include "runtime/counters.h"
#include "runtime/submission.h"
#include "torch/device/autograd_threads.h"
#include "torch/device/current.h"
#include "torch/device/generator.h"
#include "torch/device/hooks.h"
#include "torch/device/profiler.h"
#include "torch/distributed/bindings.h"
#include "torch/python/cuda_bindings.h"
#include "torch/python/device_aliases.h"
#include "torch/python/device_display.h"
#include "torch/python/dlpack_bindings.h"
#include "torch/python/graph_bindings.h"
#include "torch/python/interrupts.h"
#include "torch/python/model_bindings.h"
#include "torch/python/recording_bindings.h"
#include "torch/python/resource_bindings.h"
#include "vendor/communicator.h"
#include "vendor/convolutions.h"
#include "vendor/products.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;
using namespace py::literals;

py::dict describe(const driver::DeviceInfo& info) {
  const driver::Capabilities& can = info.capabilities;
  return py::dict("name"_a = info.name, "driver"_a = info.driver, "toolchain"_a = info.toolchain,
                  "is_cpu"_a = info.is_cpu, "total_memory"_a = info.total_memory,
                  "multi_processor_count"_a = can.compute_units, "fp64"_a = can.fp64, "fp16"_a = can.fp16,
                  "int64"_a = can.int64, "float_atomics"_a = can.float_atomics,
                  "matrix_units"_a = can.matrix_units, "subgroup_width"_a = can.subgroup_width,
                  "max_group_size"_a = can.max_group_size, "local_memory"_a = can.local_memory,
                  "max_buffer_bytes"_a = can.max_buffer_bytes, "watchdog"_a = can.watchdog);
}

py::dict read_datasheet(int device) {
  const driver::DeviceInfo& info = device_at(device).info();
  const driver::Datasheet& sheet = info.datasheet;
  return py::dict("compute_capability"_a = sheet.compute_capability, "uuid"_a = sheet.uuid,
                  "bus"_a = info.bus, "is_integrated"_a = info.is_integrated,
                  "L2_cache_size"_a = sheet.cache_bytes, "clock_rate"_a = sheet.clock_kilohertz,
                  "memory_clock_rate"_a = sheet.memory_clock_kilohertz,
                  "memory_bus_width"_a = sheet.memory_bus_bits,
                  "max_threads_per_multi_processor"_a = sheet.threads_per_unit,
                  "regs_per_multiprocessor"_a = sheet.registers_per_unit,
                  "shared_memory_per_multiprocessor"_a = info.capabilities.unit.local_memory);
}

py::list probe_drivers() {
  py::list reports;
  for (const driver::Probe& probe : driver::probe_all()) {
    py::list devices;
    for (const auto& device : probe.devices) devices.append(describe(device->info()));
    reports.append(py::dict("name"_a = probe.driver, "devices"_a = devices, "libraries"_a = probe.libraries,
                            "searched"_a = probe.searched, "problem"_a = probe.problem,
                            "remedy"_a = probe.remedy));
  }
  return reports;
}

py::list probe_libraries(int device) {
  Stream& stream = device_at(device).stream();
  py::list reports;
  for (const auto& report : {vendor::Products::report(stream), vendor::Convolutions::report(stream),
                             vendor::Communicator::report(stream)}) {
    reports.append(py::dict("name"_a = report.name, "version"_a = report.version, "path"_a = report.path,
                            "problem"_a = report.problem, "searched"_a = report.searched));
  }
  return reports;
}

py::dict read_counters() {
  // So that the operators which have returned count with their compiles.
  if (counters.launches > 0 && !in_bad_fork()) current_stream(current_device()).queue().await_kernels();
  return py::dict("launches"_a = counters.launches.load(), "compiles"_a = counters.compiles.load(),
                  "bytes_to_host"_a = counters.bytes_to_host.load(),
                  "bytes_to_device"_a = counters.bytes_to_device.load(),
                  "fallbacks"_a = counters.fallbacks.load());
}

py::dict read_recoveries() {
  const auto count = [](ErrorKind kind) { return recoveries[static_cast<size_t>(kind)].load(); };
  return py::dict("out_of_memory"_a = count(ErrorKind::out_of_memory),
                  "unsupported"_a = count(ErrorKind::unsupported), "compile"_a = count(ErrorKind::compile),
                  "refused"_a = count(ErrorKind::refused), "library"_a = count(ErrorKind::library));
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const c10::Error&) {
    torch::translate_exception_to_python(thrown);
  }
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  install_hooks();
  install_interrupts();
  py::register_local_exception_translator(translate);
  const py::call_guard<py::gil_scoped_release> unlocked;
  bind_device_aliases(module);
  bind_device_display(module);
  bind_graphs(module);
  bind_models(module);
  bind_distributed(module);
  bind_resources(module);
  bind_dlpack(module);
  bind_cuda(module);
  bind_recordings(module);
  module.def("add_missing_autograd_threads", add_missing_autograd_threads, unlocked);
  module.def("add_library_folders", driver::add_library_folders);
  module.def("probe_drivers", probe_drivers);
  module.def("probe_libraries", probe_libraries);
  module.def("force_library_candidate", [](int candidate) { vendor::forced = candidate; });
  module.def("library_calls", [] { return vendor::calls.load(); });
  module.def("device_count", device_count, unlocked);
  module.def("device_properties", [](int device) { return describe(device_at(device).info()); });
  module.def("datasheet", read_datasheet);
  module.def("current_device", current_device);
  module.def("start_current_device", [] { return device_at(current_device()).index(); });
  module.def(
      "synchronize", [](int device) { device_at(device).synchronize(); }, unlocked);
  module.def("set_work_per_compute_unit", [](double work) { return work_per_compute_unit.exchange(work); });
  module.def("drivers_are_open", drivers_are_open);
  module.def("in_bad_fork", in_bad_fork);
  module.def("drain_devices", drain_devices, unlocked);
  module.def("register_profiler", register_profiler);
  module.def("counters", read_counters);
  module.def("recoveries", read_recoveries);
  module.def("tune_again", [](double least_work) {
    Tuner::least_work = least_work;
    device_at(current_device()).tuner().forget();
  });
  module.def("tunings", [] { return counters.tunings.load(); });
  module.def("prepared_launches", [] { return counters.prepared_launches.load(); });
  module.def("batched_launches", [] { return counters.batched_launches.load(); });
  module.def("default_generator", [](int device) {
    return py::reinterpret_steal<py::object>(THPGenerator_Wrap(default_generator(device)));
  });
  module.def("seed_default_generators", seed_default_generators);
  module.def("force_convolution_method", [](int method) { ops::forced_method = method; });
  module.def("tile_count", ops::tile_count);
  module.def("tile_is_on_matrix_units", [](int tile) { return ops::tile_at(tile).on_matrix_units; });
  module.def("force_candidate", [](int candidate) { Tuner::forced = candidate; });
}

}  // namespace rekindle::adapter
