#include "torch/python/device_aliases.h"

#include <torch/csrc/Device.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include <array>

#include "torch/device/current.h"
#include "torch/device/versions.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;

// The index part of "TYPE" or "TYPE:INDEX", with its colon. Null if the value is no such string.
const char* after_type(PyObject* value, std::string_view type) {
  if (!PyUnicode_Check(value)) return nullptr;
  const char* text = PyUnicode_AsUTF8(value);
  if (text == nullptr) throw py::error_already_set();
  if (std::string_view(text).substr(0, type.size()) != type) return nullptr;
  return text[type.size()] == '\0' || text[type.size()] == ':' ? text + type.size() : nullptr;
}

// Null if the value needs no change.
py::object renamed(PyObject* value) {
  if (THPDevice_Check(value)) {
    const c10::Device device = reinterpret_cast<THPDevice*>(value)->device;
    if (device.is_cuda() || device.is_mps())
      return py::reinterpret_steal<py::object>(THPDevice_New({gpu_type, device.index()}));
  }
#if !REKINDLE_TORCH_SINCE(2, 5)  // where a bare index always means CUDA
  if (PyLong_CheckExact(value)) return py::str("gpu:{}").format(py::handle(value));
#endif
  for (const char* type : {"cuda", "mps"}) {
    if (const char* index = after_type(value, type)) return py::str(std::string("gpu") + index);
  }
  return {};
}

// A call's arguments with their devices renamed. They are copied only if one changes.
struct Arguments {
  Arguments(PyObject* given, PyObject* given_keywords, bool device_is_first)
      : positional(py::reinterpret_borrow<py::object>(given)),
        keywords(py::reinterpret_borrow<py::object>(given_keywords)) {
    if (device_is_first && PyTuple_GET_SIZE(given) > 0) {
      if (const py::object device = renamed(PyTuple_GET_ITEM(given, 0))) {
        const py::list copy(positional);
        copy[0] = device;
        positional = py::tuple(copy);
      }
    }
    PyObject *key = nullptr, *value = nullptr;
    for (Py_ssize_t place = 0;
         given_keywords != nullptr && PyDict_Next(given_keywords, &place, &key, &value) != 0;) {
      if (PyUnicode_CompareWithASCIIString(key, "device") != 0 &&
          PyUnicode_CompareWithASCIIString(key, "type") != 0)
        continue;
      if (const py::object device = renamed(value)) {
        keywords = keywords.attr("copy")();
        keywords[key] = device;
      }
    }
  }

  py::object positional, keywords;
};

// A function's hash follows its C pointer, which must therefore stay. Python prefers this second way in,
// which torch leaves unused.
template <bool DeviceIsFirst>
PyObject* call_function(PyObject* function, PyObject* const* values, size_t count_and_flags,
                        PyObject* names) {
  try {
    const Py_ssize_t count = PyVectorcall_NARGS(count_and_flags);
    const py::tuple positional(count);
    for (Py_ssize_t i = 0; i < count; ++i) positional[i] = py::handle(values[i]);
    const py::object keywords = names != nullptr ? py::dict() : py::object();
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
      keywords[PyTuple_GET_ITEM(names, i)] = py::handle(values[count + i]);
    }
    const Arguments arguments(positional.ptr(), keywords.ptr(), DeviceIsFirst);
    return PyCFunction_Type.tp_call(function, arguments.positional.ptr(), arguments.keywords.ptr());
  } catch (py::error_already_set& error) {
    error.restore();
    return nullptr;
  }
}

PyObject* array_converter = nullptr;

// Torch would make a tensor of real CUDA from such an array.
PyObject* call_with_array(PyObject* function, PyObject* const* values, size_t count_and_flags,
                          PyObject* names) {
  const Py_ssize_t count = PyVectorcall_NARGS(count_and_flags);
  if (count == 0 || THPVariable_Check(values[0]) ||
      PyObject_HasAttrString(values[0], "__cuda_array_interface__") == 0)
    return call_function<false>(function, values, count_and_flags, names);
  const auto tensor = py::reinterpret_steal<py::object>(PyObject_CallOneArg(array_converter, values[0]));
  if (!tensor) return nullptr;
  std::vector<PyObject*> changed(values, values + count + (names != nullptr ? PyTuple_GET_SIZE(names) : 0));
  changed[0] = tensor.ptr();
  return call_function<false>(function, changed.data(), count, names);
}

void convert_cuda_arrays_in(const py::object& function, const py::object& converter) {
  TORCH_CHECK_TYPE(PyCFunction_Check(function.ptr()), std::string(py::repr(function)), " is not a built-in");
  array_converter = converter.inc_ref().ptr();
  reinterpret_cast<PyCFunctionObject*>(function.ptr())->vectorcall = call_with_array;
}

struct Original {
  PyCFunctionWithKeywords function = nullptr;
  newfunc constructor = nullptr;
  bool device_is_first = false;
};

// A C function has no closure, so each method and constructor gets a numbered entry point of its own.
constexpr size_t capacity = 48;
std::array<Original, capacity> originals;
size_t used = 0;

C10_NOINLINE PyObject* call_original(size_t number, PyObject* self, PyObject* positional,
                                     PyObject* keywords) {
  try {
    const Original& original = originals[number];
    const Arguments arguments(positional, keywords, original.device_is_first);
    if (original.function != nullptr)
      return original.function(self, arguments.positional.ptr(), arguments.keywords.ptr());
    return original.constructor(reinterpret_cast<PyTypeObject*>(self), arguments.positional.ptr(),
                                arguments.keywords.ptr());
  } catch (py::error_already_set& error) {
    error.restore();
    return nullptr;
  }
}

template <class Self, size_t Number>
PyObject* entry_point(Self* self, PyObject* positional, PyObject* keywords) {
  return call_original(Number, reinterpret_cast<PyObject*>(self), positional, keywords);
}

template <class Self, size_t... Numbers>
auto entry_point_for(const Original& original, std::index_sequence<Numbers...> /*all*/) {
  constexpr std::array entry_points{&entry_point<Self, Numbers>...};
  TORCH_CHECK(used < capacity, "torch has more functions that take a device than Rekindle has room for");
  originals[used] = original;
  return entry_points[used++];
}

// Subclasses copied the constructor when they were made.
void replace_constructor(py::handle type, newfunc original, newfunc replacement) {
  newfunc& constructor = reinterpret_cast<PyTypeObject*>(type.ptr())->tp_new;
  if (constructor == original) constructor = replacement;
  for (const py::handle subclass : type.attr("__subclasses__")())
    replace_constructor(subclass, original, replacement);
}

void alias_devices_in(const py::object& target, bool device_is_first) {
  constexpr std::make_index_sequence<capacity> all;
  if (PyType_Check(target.ptr())) {
    const newfunc original = reinterpret_cast<PyTypeObject*>(target.ptr())->tp_new;
    return replace_constructor(target, original,
                               entry_point_for<PyTypeObject>({nullptr, original, device_is_first}, all));
  }
  auto* function =
      PyCFunction_Check(target.ptr()) ? reinterpret_cast<PyCFunctionObject*>(target.ptr()) : nullptr;
  auto* method = Py_IS_TYPE(target.ptr(), &PyMethodDescr_Type)
                     ? reinterpret_cast<PyMethodDescrObject*>(target.ptr())
                     : nullptr;
  const PyMethodDef* definition = function != nullptr ? function->m_ml
                                  : method != nullptr ? method->d_method
                                                      : nullptr;
  constexpr int convention = METH_VARARGS | METH_KEYWORDS;
  TORCH_CHECK_TYPE(definition != nullptr && (definition->ml_flags & convention) == convention,
                   std::string(py::repr(target)), " is not a built-in that takes keywords");
  if (function != nullptr) {
    function->vectorcall = device_is_first ? call_function<true> : call_function<false>;
    return;
  }
  using AnyFunction = void (*)();
  const auto original =
      reinterpret_cast<PyCFunctionWithKeywords>(reinterpret_cast<AnyFunction>(definition->ml_meth));
  const auto replacement = entry_point_for<PyObject>({original, nullptr, device_is_first}, all);
  method->d_method = new PyMethodDef(*definition);  // torch's may be in read-only memory
  method->d_method->ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<AnyFunction>(replacement));
}

}  // namespace

void bind_device_aliases(py::module_& module) {
  module.def("alias_devices_in", alias_devices_in, py::arg("target"), py::arg("device_is_first"));
  module.def("convert_cuda_arrays_in", convert_cuda_arrays_in);
}

}  // namespace rekindle::adapter
