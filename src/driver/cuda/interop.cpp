#include "driver/cuda/interop.h"

#include <regex>

namespace rekindle::driver::cuda {
namespace {

// From the kernel's entry in PTX, where one reads ".param .f32 name" or ".param .align 8 .b8 name[16]".
std::vector<NativeKernel::Parameter> parameters_in(const Compiler::Output& output) {
  const size_t start = output.ptx.find(concat(".entry ", output.symbol, "("));
  require(start != std::string::npos, output.symbol, " is not a __global__ function");
  const std::string list = output.ptx.substr(start, output.ptx.find(')', start) - start);
  static const std::regex declaration(R"(\.param[^,]*?\.([bfsu])(\d+)[^,\[]*(?:\[(\d+)\])?)");
  std::vector<NativeKernel::Parameter> parameters;
  for (std::sregex_iterator at(list.begin(), list.end(), declaration), end; at != end; ++at) {
    const std::smatch& found = *at;
    parameters.push_back(
        {std::stoi(found[2]) / 8 * (found[3].matched ? std::stoi(found[3]) : 1), found[1] == "f"});
  }
  return parameters;
}

class UsersKernel final : public NativeKernel {
 public:
  UsersKernel(Context& context, const Compiler::Output& output)
      : context_(context),
        parameters_(parameters_in(output)),
        loaded_(context, {output.symbol, ""}, output.image) {}

  const std::vector<Parameter>& parameters() const override { return parameters_; }
  void allow_local_memory(int bytes) override {
    constexpr int max_dynamic_shared_size = 8;
    REKINDLE_CUDA_IN_CONTEXT(cuFuncSetAttribute, loaded_.function, max_dynamic_shared_size, bytes);
  }
  void launch(Queue& queue, Call call) override {
    std::vector<void*> slots;
    slots.reserve(call.arguments.size());
    for (uint64_t& word : call.arguments) slots.push_back(&word);
    REKINDLE_CUDA_IN_CONTEXT(cuLaunchKernel, loaded_.function, call.grid[0], call.grid[1], call.grid[2],
                             call.group[0], call.group[1], call.group[2], call.local_bytes,
                             static_cast<StreamHandle>(queue.native()), slots.data(), nullptr);
  }

 private:
  Context& context_;
  const std::vector<Parameter> parameters_;
  const CudaKernel loaded_;
};

class CudaInterop final : public Interop {
 public:
  CudaInterop(Context& context, const Compiler& compiler, Target target)
      : context_(context), compiler_(compiler), target_(target) {}

  int ordinal() const override { return context_.card(); }
  bool holds(void* native) override {
    constexpr int device_ordinal = 9;
    int owner = -1;
    const Status status =
        context_.enter().cuPointerGetAttribute(&owner, device_ordinal, reinterpret_cast<Pointer>(native));
    return status == 0 && owner == ordinal();
  }
  std::unique_ptr<Buffer> borrow(void* native) override {
    auto buffer = std::make_unique<CudaBuffer>(context_);
    buffer->handle = reinterpret_cast<Pointer>(native);
    buffer->is_borrowed = true;
    return buffer;
  }
  void order(void* later, void* earlier) override {
    if (later == earlier) return;
    constexpr unsigned disable_timing = 2;
    Owned<EventHandle, &Api::cuEventDestroy_v2> event(context_);
    REKINDLE_CUDA_IN_CONTEXT(cuEventCreate, &event.handle, disable_timing);
    REKINDLE_CUDA_IN_CONTEXT(cuEventRecord, event.handle, static_cast<StreamHandle>(earlier));
    REKINDLE_CUDA_IN_CONTEXT(cuStreamWaitEvent, static_cast<StreamHandle>(later), event.handle, 0);
  }
  std::unique_ptr<NativeKernel> build(const NativeKernel::Source& source) override {
    return std::make_unique<UsersKernel>(context_, compiler_.compile(source, target_));
  }

 private:
  Context& context_;
  const Compiler& compiler_;
  const Target target_;
};

}  // namespace

std::unique_ptr<Interop> make_interop(Context& context, const Compiler& compiler, Target target) {
  return std::make_unique<CudaInterop>(context, compiler, target);
}

}  // namespace rekindle::driver::cuda
