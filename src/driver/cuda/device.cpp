#include "driver/cuda/device.h"

#include "driver/cuda/interop.h"
#include "driver/cuda/queue.h"

namespace rekindle::driver::cuda {
namespace {

struct CudaPinnedBuffer final : PinnedBuffer, Owned<void*, &Api::cuMemFreeHost> {
  using Owned::Owned;
  void* data() const override { return handle; }
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const Api& api, int card, DeviceInfo info, Compiler compiler, Target target)
      : context_(api, card), info_(std::move(info)), compiler_(std::move(compiler)), target_(target) {}

  const DeviceInfo& info() const override { return info_; }
  std::optional<int64_t> free_memory() override {
    size_t available = 0, total = 0;
    REKINDLE_CUDA_IN_CONTEXT(cuMemGetInfo_v2, &available, &total);
    return static_cast<int64_t>(available);
  }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    auto buffer = std::make_unique<CudaBuffer>(context_);
    const Api& api = context_.enter();
    const Status status = api.cuMemAlloc_v2(&buffer->handle, bytes);
    if (status == out_of_memory) return nullptr;
    check(api, status, "cuMemAlloc");
    return buffer;
  }
  std::unique_ptr<PinnedBuffer> allocate_pinned(int64_t bytes) override {
    constexpr unsigned portable = 1;
    auto buffer = std::make_unique<CudaPinnedBuffer>(context_);
    REKINDLE_CUDA_IN_CONTEXT(cuMemHostAlloc, &buffer->handle, bytes, portable);
    return buffer;
  }
  std::unique_ptr<Queue> create_queue() override { return make_queue(context_, false); }
  std::unique_ptr<Queue> create_default_queue() override { return make_queue(context_, true); }
  Interop* interop() override { return interop_.get(); }
  std::unique_ptr<Kernel> build(const KernelSource& source) override {
    return load(source, compiler_.compile(source, target_));
  }
  std::unique_ptr<Kernel> load(const KernelSource& source, const std::string& binary) override {
    return std::make_unique<CudaKernel>(context_, source, binary);
  }

 private:
  Context context_;
  DeviceInfo info_;
  Compiler compiler_;
  Target target_;
  const std::unique_ptr<Interop> interop_ = make_interop(context_, compiler_, target_);
};

}  // namespace

std::shared_ptr<Device> make_device(const Api& api, int card, DeviceInfo info, Compiler compiler,
                                    Target target) {
  return std::make_shared<CudaDevice>(api, card, std::move(info), std::move(compiler), target);
}

}  // namespace rekindle::driver::cuda
