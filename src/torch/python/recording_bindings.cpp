// What torch.gpu.CUDAGraph is made of.
#include "torch/python/recording_bindings.h"

#include <ATen/record_function.h>

#include "runtime/recording.h"
#include "torch/device/current.h"

namespace rekindle::adapter {
namespace {

namespace py = pybind11;

// Follows the outermost operator of each thread, which is the one that the user wrote.
class OperatorNames {
 public:
  OperatorNames()
      : callback_(
            at::addGlobalCallback(at::RecordFunctionCallback(enter).scopes({at::RecordScope::FUNCTION}))) {
    Recording::name_current_operator = [] { return outermost(); };
  }
  OperatorNames(const OperatorNames&) = delete;
  OperatorNames& operator=(const OperatorNames&) = delete;
  ~OperatorNames() { at::removeCallback(callback_); }

 private:
  struct Outermost final : at::ObserverContext {
    ~Outermost() override { outermost().clear(); }
  };

  static std::string& outermost() {
    thread_local std::string name;
    return name;
  }
  // Autograd's nodes and a user's own functions have this scope too, but no namespace.
  static std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
    if (!outermost().empty() || !call.operator_name()) return nullptr;
    outermost() = call.name();
    return std::make_unique<Outermost>();
  }

  const at::CallbackHandle callback_;
};

class Capture {
 public:
  explicit Capture(uint64_t pool) : recording_(std::make_shared<Recording>(current_stream(-1), pool)) {}

  void end() {
    names_.reset();
    recording_->end();
  }
  void replay() { recording_->replay(current_stream(recording_->device().index())); }

 private:
  const std::shared_ptr<Recording> recording_;
  std::optional<OperatorNames> names_{std::in_place};
};

}  // namespace

void bind_recordings(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Capture>(module, "Capture", py::module_local())
      .def(py::init([](uint64_t pool) {
        const py::gil_scoped_release waiting;
        return std::make_unique<Capture>(pool);
      }))
      .def("end", &Capture::end, unlocked)
      .def("replay", &Capture::replay, unlocked);
  module.def("is_recording", [] {
    return drivers_are_open() && !in_bad_fork() && device_count() > 0 &&
           current_stream(-1).recording() != nullptr;
  });
}

}  // namespace rekindle::adapter
