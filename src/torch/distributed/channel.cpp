#include "torch/distributed/channel.h"

#include <c10/core/StreamGuard.h>

#include "runtime/recording.h"
#include "torch/distributed/work.h"

namespace rekindle::adapter {
namespace {

const c10::impl::DeviceGuardImplInterface& guard() { return *c10::impl::getDeviceGuardImpl(gpu_type); }

}  // namespace

// The caller holds the lock.
c10::Stream Channel::stream_for(c10::Device device) {
  for (const c10::Stream& stream : streams_) {
    if (stream.device() == device) return stream;
  }
  TORCH_CHECK_VALUE(!transport_->has_nccl(), "With NCCL, a rank has one device in a group. This rank's is ",
                    streams_[0].device(), ", but it got a tensor on ", device);
  const c10::Stream stream = guard().getStreamFromGlobalPool(device);
  if (streams_.empty()) transport_->choose(stream_of(stream), wish_);
  return streams_.emplace_back(stream);
}

WorkHandle Channel::submit(c10d::OpType type, Timeout timeout, const Tensors& outputs, const Tensors& inputs,
                           std::function<void(const Collectives&)> job) {
  Tensors all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  const c10::Device device = all.at(0).device();
  for (const Tensor& tensor : all) {
    TORCH_CHECK_VALUE(tensor.device() == device && device.type() == gpu_type,
                      "A collective's tensors must be on one gpu device, but these are on ", device, " and ",
                      tensor.device());
  }

  Recording::refuse(current_stream(device.index()), "talks to other ranks");
  std::unique_lock lock(mutex_);
  TORCH_CHECK(transport_, "The process group has been destroyed");
  const c10::Stream stream = stream_for(device);
  const std::shared_ptr<Transport> transport = transport_;
  lock.unlock();

  for (const Tensor& tensor : all) {
    if (is_dense(tensor)) guard().recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
  }
  const Event ready(current_stream(device.index()), false);
  auto work = c10::make_intrusive<CollectiveWork>(transport->rank(), type, outputs, device);
  if (timeout == c10d::kUnsetTimeout) timeout = timeout_;
  auto run = [stream, transport, ready, work, timeout, job = std::move(job)] {
    try {
      const c10::StreamGuard current(stream);
      stream_of(stream).wait_for(ready);
      {
        const at::AutoDispatchBelowADInplaceOrView untracked;
        job(Collectives(*transport, timeout));
      }
      work->complete(stream);
    } catch (const std::exception&) {
      work->fail(std::current_exception());
    }
  };
  // NCCL only queues work, so it needs no thread.
  transport->has_nccl() ? run() : worker_.add(std::move(run));
  return work;
}

void Channel::settle() {
  worker_.drain();
  std::unique_lock lock(mutex_);
  const std::vector<c10::Stream> streams = streams_;
  lock.unlock();
  for (const c10::Stream& stream : streams) stream_of(stream).synchronize();
}

void Channel::close() {
  worker_.drain();
  const std::lock_guard lock(mutex_);
  transport_.reset();
}

bool Channel::has_nccl() {
  const std::lock_guard lock(mutex_);
  return transport_ && transport_->has_nccl();
}

}  // namespace rekindle::adapter
