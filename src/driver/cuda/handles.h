#pragma once

#include <mutex>
#include <set>

#include "driver/cuda/device.h"

namespace rekindle::driver::cuda {

// A card's primary context. It costs memory and time, so listing devices does not create it.
class Context {
 public:
  Context(const Api& api, int card) : api_(api), card_(card) {}

  // Makes the context current on this thread.
  const Api& enter() {
    std::call_once(created_, [this] { REKINDLE_CUDA_CALL(api_, cuDevicePrimaryCtxRetain, &handle_, card_); });
    ContextHandle current = nullptr;
    REKINDLE_CUDA_CALL(api_, cuCtxGetCurrent, &current);
    if (current != handle_) REKINDLE_CUDA_CALL(api_, cuCtxSetCurrent, handle_);
    return api_;
  }

  // For destructors, which cannot report a failure: at exit the driver may already be gone.
  const Api& enter_quietly() noexcept {
    api_.cuCtxSetCurrent(handle_);
    return api_;
  }

  int card() const { return card_; }
  // Valid once the context has been entered.
  ContextHandle handle() const { return handle_; }

  // Lets copies to the other card bypass the host. Where the cards cannot, the driver stages them.
  void approach(const Context& peer) {
    const std::lock_guard lock(peers_mutex_);
    if (peers_.insert(&peer).second) enter().cuCtxEnablePeerAccess(peer.handle_, 0);
  }

 private:
  const Api& api_;
  int card_;
  std::once_flag created_;
  ContextHandle handle_ = nullptr;
  std::mutex peers_mutex_;
  std::set<const Context*> peers_;
};

#define REKINDLE_CUDA_IN_CONTEXT(function, ...)         \
  do {                                                  \
    const Api& entered = context_.enter();              \
    REKINDLE_CUDA_CALL(entered, function, __VA_ARGS__); \
  } while (false)

// Owns one handle of the driver's.
template <class Handle, Status (*Api::*Release)(Handle)>
class Owned {
 public:
  explicit Owned(Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle) (context_.enter_quietly().*Release)(handle);
  }
  Context& context() const { return context_; }

  Handle handle{};

 protected:
  Context& context_;
};

struct CudaBuffer final : Buffer, Owned<Pointer, &Api::cuMemFree_v2> {
  using Owned::Owned;
  ~CudaBuffer() override {
    if (is_borrowed) handle = 0;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the libraries take device addresses as pointers
  void* native() const override { return reinterpret_cast<void*>(handle); }

  bool is_borrowed = false;
};

inline Pointer pointer(Location at) { return static_cast<CudaBuffer*>(at.buffer)->handle + at.offset; }

struct CudaKernel final : Kernel, Owned<ModuleHandle, &Api::cuModuleUnload> {
  CudaKernel(Context& context, const KernelSource& source, std::string code)
      : Owned(context), image(std::move(code)), group_size(source.group_size) {
    REKINDLE_CUDA_IN_CONTEXT(cuModuleLoadData, &handle, image.c_str());
    REKINDLE_CUDA_IN_CONTEXT(cuModuleGetFunction, &function, handle, source.name.c_str());
  }
  std::string binary() const override { return image; }

  std::string image;
  unsigned group_size;
  FunctionHandle function = nullptr;
};

}  // namespace rekindle::driver::cuda
