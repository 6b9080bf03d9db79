// For programs that bring CUDA C, or share arrays and streams with CUDA's libraries. Handles are integers.
#include "torch/python/cuda_bindings.h"

#include <pybind11/stl.h>
#include <torch/csrc/autograd/python_variable.h>

#include <cstring>

#include "base/thread.h"
#include "runtime/pinned_pool.h"
#include "torch/python/python_types.h"
#include "torch/python/shared_tensors.h"
#include "vendor/submit.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;
using driver::NativeKernel;

// NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries pass pointers as integers
void* pointer_at(uintptr_t handle) { return reinterpret_cast<void*>(handle); }

class CudaFunction {
 public:
  explicit CudaFunction(const NativeKernel::Source& source) : device_(device_at(current_device())) {
    driver::Interop& interop = interop_of(device_, "CUDA C");
    const py::gil_scoped_release compiling;
    kernel_ = os::run_on_thread([&] { return interop.build(source); }).get();
  }

  void allow_shared_memory(int bytes) { kernel_->allow_local_memory(bytes); }

  void launch(std::array<unsigned, 3> grid, std::array<unsigned, 3> block, const py::list& arguments,
              unsigned shared_bytes) {
    Stream& stream = current_stream(device_.index());
    const auto& parameters = kernel_->parameters();
    TORCH_CHECK_TYPE(arguments.size() == parameters.size(), "The kernel takes ", parameters.size(),
                     " arguments, but got ", arguments.size());
    NativeKernel::Call call{grid, block, shared_bytes, {}};
    std::vector<Address> memory;
    std::vector<const void*> pinned;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!THPVariable_Check(arguments[i].ptr())) {
        call.arguments.push_back(word_for(arguments[i], parameters[i]));
        continue;
      }
      const Tensor& tensor = THPVariable_Unpack(arguments[i].ptr());
      TORCH_CHECK_TYPE(parameters[i].bytes == sizeof(void*) && !parameters[i].is_floating, "Argument ", i,
                       " is a tensor, but the kernel takes no pointer there");
      const bool is_pinned = tensor.is_cpu() && pinned_pool().holds(tensor.const_data_ptr());
      TORCH_CHECK_VALUE(is_pinned || tensor.is_privateuseone(),
                        "All tensor arguments must be CUDA tensors or pinned CPU tensors");
      if (is_pinned) pinned.push_back(tensor.const_data_ptr());
      if (!is_pinned && tensor.numel() > 0)
        memory.push_back(raw_view_of(tensor, stored_dtype_of(tensor.scalar_type())).address);
      const void* start = is_pinned            ? pinned.back()
                          : tensor.numel() > 0 ? native_address(device_, memory.back())
                                               : nullptr;
      call.arguments.push_back(reinterpret_cast<uintptr_t>(start));
    }
    const py::gil_scoped_release launching;
    const auto run = [kernel = kernel_, call](Stream& on) {
      const int64_t threads =
          int64_t{call.grid[0]} * call.grid[1] * call.grid[2] * call.group[0] * call.group[1] * call.group[2];
      vendor::submit(on, "user's kernel", threads, [&] { kernel->launch(on.queue(), call); });
    };
    stream.recording() != nullptr ? stream.recording()->add(run, memory) : run(stream);
    for (const void* start : pinned) pinned_pool().record_use(start, stream);
  }

 private:
  template <class Number>
  static uint64_t bits_in_word(Number number) {
    uint64_t word = 0;
    std::memcpy(&word, &number, sizeof number);
    return word;
  }

  // As the kernel declares it, where torch would pass an int or a double and hope.
  static uint64_t word_for(py::handle number, NativeKernel::Parameter parameter) {
    const bool is_float = py::isinstance<py::float_>(number), is_real = is_float || parameter.is_floating;
    TORCH_CHECK_TYPE(is_float || py::isinstance<py::int_>(number),
                     "Unsupported argument type: ", std::string(py::str(py::type::of(number))));
    TORCH_CHECK_TYPE(is_real ? parameter.bytes == 4 || parameter.bytes == 8 : parameter.bytes <= 8,
                     "The number ", std::string(py::str(number)), " cannot stand for a parameter of ",
                     parameter.bytes, " bytes");
    if (!is_real) return PyLong_AsUnsignedLongLongMask(number.ptr());
    return parameter.bytes == 4 ? bits_in_word(number.cast<float>()) : bits_in_word(number.cast<double>());
  }

  Device& device_;
  std::shared_ptr<NativeKernel> kernel_;
};

int device_holding(uintptr_t address) {
  for (int device = 0; address != 0 && device < device_count(); ++device) {
    driver::Interop* interop = device_at(device).driver().interop();
    if (interop != nullptr && interop->holds(pointer_at(address))) return device;
  }
  return current_device();  // for an empty array, or to hear why not
}

Tensor tensor_on_array(const py::object& owner, uintptr_t address, c10::ScalarType type,
                       const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides) {
  Tensor tensor = tensor_on_cuda_memory(device_holding(address), pointer_at(address), type, sizes,
                                        c10::IntArrayRef(strides), [kept = owner.ptr()] {
                                          if (Py_IsInitialized() == 0) return;
                                          const py::gil_scoped_acquire locked;
                                          Py_DECREF(kept);
                                        });
  owner.inc_ref();
  return tensor;
}

}  // namespace

void bind_cuda(py::module_& module) {
  py::class_<CudaFunction>(module, "CudaFunction", py::module_local())
      .def(py::init([](std::string source, std::string name, std::vector<std::string> options) {
        return CudaFunction({std::move(source), std::move(name), std::move(options)});
      }))
      .def("allow_shared_memory", &CudaFunction::allow_shared_memory)
      .def("launch", &CudaFunction::launch);
  module.def("cuda_ordinal", [](int device) {
    return interop_of(device_at(device), "Sharing a tensor with CUDA").ordinal();
  });
  module.def("shares_with_cuda", [](int device) { return device_at(device).driver().interop() != nullptr; });
  module.def("device_with_ordinal", device_with_ordinal);
  module.def("cuda_address", [](const Tensor& tensor) {
    Stream& stream = stream_of(tensor);
    begin_sharing(stream, "Sharing a tensor with CUDA");
    return reinterpret_cast<uintptr_t>(
        tensor.numel() > 0 ? native_address(stream.device(), movable_view_of(tensor).address) : nullptr);
  });
  module.def("cuda_stream", [](int device, int number) {
    Stream& stream = device_at(device).stream(number);
    begin_sharing(stream, "A CUDA stream's handle");
    return reinterpret_cast<uintptr_t>(stream.queue().native());
  });
  module.def("order_cuda_streams", [](int device, uintptr_t later, uintptr_t earlier) {
    interop_of(device_at(device), "A CUDA stream's handle").order(pointer_at(later), pointer_at(earlier));
  });
  module.def("tensor_on_array", tensor_on_array);
}

}  // namespace rekindle::adapter
