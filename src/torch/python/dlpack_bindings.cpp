// DLPack's capsules. Ours name the "extension device", unless the CUDA driver lets them name CUDA.
#include "torch/python/dlpack_bindings.h"

#include <ATen/DLConvertor.h>
#include <torch/csrc/autograd/python_variable.h>

#include "torch/device/versions.h"
#include "torch/python/shared_tensors.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;

// DLPack 1.0's, which the header of an early torch lacks.
struct VersionedTensor {
  uint32_t major, minor;
  void* manager_ctx;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  DLTensor dl_tensor;
};

// What an unused capsule holds.
struct Contents {
  explicit Contents(PyObject* capsule) {
    open<DLManagedTensor>(capsule, "dltensor", "used_dltensor");
    open<VersionedTensor>(capsule, "dltensor_versioned", "used_dltensor_versioned");
  }
  template <class Managed>
  void open(PyObject* capsule, const char* name, const char* later_name) {
    if (PyCapsule_IsValid(capsule, name) == 0) return;
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
    tensor = &managed->dl_tensor, used_name = later_name;
    release = [managed] {
      if (managed->deleter != nullptr) managed->deleter(managed);
    };
  }
  bool is_on(DLDeviceType kind) const { return tensor != nullptr && tensor->device.device_type == kind; }

  DLTensor* tensor = nullptr;
  const char* used_name = nullptr;
  std::function<void()> release = [] {};
};

// None for anything but an unused capsule of our device, or of CUDA.
py::object from_capsule(py::handle capsule) {
  const Contents contents(capsule.ptr());
  if (!contents.is_on(kDLExtDev) && !contents.is_on(kDLCUDA) && !contents.is_on(kDLCUDAManaged))
    return py::none();
  const DLTensor& given = *contents.tensor;
  void* const start = static_cast<char*>(given.data) + given.byte_offset;
  const c10::IntArrayRef sizes(given.shape, given.ndim);
  at::OptionalIntArrayRef strides;
  if (given.strides != nullptr) strides = c10::IntArrayRef(given.strides, given.ndim);
  const c10::ScalarType type = at::toScalarType(given.dtype);
  const Tensor tensor = contents.is_on(kDLExtDev)
                            ? tensor_at(given.device.device_id, reinterpret_cast<Address>(start), type, sizes,
                                        strides, contents.release)
                            : tensor_on_cuda_memory(device_with_ordinal(given.device.device_id), start, type,
                                                    sizes, strides, contents.release);
  PyCapsule_SetName(capsule.ptr(), contents.used_name);
  return py::reinterpret_steal<py::object>(THPVariable_Wrap(tensor));
}

// Does nothing to other capsules, and on other drivers.
void point_capsule_at_cuda(py::handle capsule) {
  const Contents contents(capsule.ptr());
  if (!contents.is_on(kDLExtDev)) return;
  DLTensor& described = *contents.tensor;
  Stream& stream = current_stream(described.device.device_id);
  if (stream.device().driver().interop() == nullptr) return;
  described.device = {kDLCUDA, begin_sharing(stream, "DLPack").ordinal()};
  described.data = native_address(stream.device(), reinterpret_cast<Address>(described.data));
}

#if !REKINDLE_TORCH_SINCE(2, 7)
py::object to_capsule(py::handle object) {
  const at::Tensor& tensor = THPVariable_Unpack(object.ptr());
  // Torch describes this stand-in on the host, which keeps the tensor alive. Nothing reads through it.
  DLManagedTensor* contents = at::toDLPack(at::from_blob(
      tensor.data_ptr(), tensor.sizes(), tensor.strides(), [tensor](void* /*data*/) {}, tensor.dtype()));
  contents->dl_tensor.device = {kDLExtDev, tensor.device().index()};
  return py::capsule(contents, "dltensor", [](PyObject* capsule) { Contents(capsule).release(); });
}
#endif

}  // namespace

void bind_dlpack(py::module_& module) {
#if !REKINDLE_TORCH_SINCE(2, 7)
  module.def("to_capsule", to_capsule);
#endif
  module.def("from_capsule", from_capsule);
  module.def("point_capsule_at_cuda", point_capsule_at_cuda);
}

}  // namespace rekindle::adapter
