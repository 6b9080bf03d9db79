// The device's part of a process group: it checks the arguments of torch's operations, and submits them.
#include <torch/csrc/utils/pybind.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "torch/device/pinned.h"
#include "torch/device/versions.h"
#include "torch/distributed/bindings.h"
#include "torch/distributed/channel.h"
#include "torch/distributed/work.h"

namespace rekindle::adapter {
namespace {

using c10d::OpType;
using TensorLists = std::vector<Tensors>;

template <class Item>
const Item& only(const std::vector<Item>& items) {
  TORCH_CHECK_VALUE(items.size() == 1, "Each rank must give one tensor or list, but this one gave ",
                    items.size());
  return items[0];
}

void require_same_dtype(const Tensor& output, const Tensor& input) {
  TORCH_CHECK_TYPE(output.dtype() == input.dtype(), "A collective's output has the dtype ", output.dtype(),
                   ", but its input has ", input.dtype());
}

void require_parts(const Tensor& whole, int64_t parts, const Tensor& part) {
  require_same_dtype(whole, part);
  TORCH_CHECK_VALUE(whole.numel() == parts * part.numel(), "A collective needs a tensor of ", parts, " x ",
                    part.numel(), " elements, but got one of shape ", whole.sizes());
}

void require_support(const c10d::ReduceOp& operation, const Tensor& tensor) {
  using Op = c10d::ReduceOp;
  const auto op = operation.op_;
  const bool is_integer = c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/true);
  const bool serves = op == Op::BAND || op == Op::BOR || op == Op::BXOR ? is_integer
                      : op == Op::PREMUL_SUM                            ? !is_integer
                      : op == Op::AVG                                   ? tensor.scalar_type() != at::kBool
                                      : op == Op::SUM || !tensor.is_complex();
  TORCH_CHECK_TYPE(serves, "This ReduceOp cannot combine tensors of dtype ", tensor.dtype());
}

class GpuBackend final : public c10d::Backend {
 public:
  GpuBackend(c10::intrusive_ptr<Backend> host, c10::intrusive_ptr<Backend> staging, NcclWish wish,
             Timeout timeout)
      : Backend(host->getRank(), host->getSize()),
        channel(std::move(staging), wish, timeout),
        host_(std::move(host)) {}

  // NOLINTNEXTLINE(readability-const-return-type): torch's signature
  const std::string getBackendName() const override { return "rekindle"; }
  void shutdown() REKINDLE_OVERRIDE_SINCE_2_7 { channel.close(); }
#if REKINDLE_TORCH_SINCE(2, 10)
  c10::intrusive_ptr<Options> getBackendOptions() override { return host_->getBackendOptions(); }
  void setTimeout(Timeout timeout) override { channel.set_timeout(timeout); }
#endif

  WorkHandle broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    return channel.submit(OpType::BROADCAST, options.timeout, tensors, {},
                          [tensor = only(tensors), root = checked_rank(options.rootRank)](
                              const Collectives& run) { run.broadcast(tensor, root); });
  }

  WorkHandle allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    if (!only(tensors).is_sparse()) return all_reduce_each(tensors, options);
    const bool averages = options.reduceOp.op_ == c10d::ReduceOp::AVG;
    TORCH_CHECK_VALUE(averages || options.reduceOp.op_ == c10d::ReduceOp::SUM,
                      "Sparse tensors reduce only by SUM or AVG");
    const Entries own = Entries(tensors[0]).coalesced();
    return channel.submit(OpType::ALLREDUCE, options.timeout, tensors, {own.indices, own.values},
                          [=](const Collectives& run) { run.all_reduce(tensors[0], own, averages); });
  }
  WorkHandle allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) override {
    return all_reduce_each(tensors, options);
  }

  WorkHandle reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    require_support(options.reduceOp, only(tensors));
    return channel.submit(OpType::REDUCE, options.timeout, tensors, {},
                          [=, root = checked_rank(options.rootRank)](const Collectives& run) {
                            run.reduce(tensors[0], options.reduceOp, root);
                          });
  }

  WorkHandle allgather(TensorLists& outputs, Tensors& inputs,
                       const c10d::AllgatherOptions& options) override {
    require_one_for_each_rank(only(outputs), only(inputs));
    return channel.submit(OpType::ALLGATHER, options.timeout, outputs[0], inputs,
                          [=](const Collectives& run) { run.all_gather(outputs[0], inputs[0]); });
  }
  // `outputs` has a list for each rank, like `inputs`.
  WorkHandle allgather_coalesced(TensorLists& outputs, Tensors& inputs,
                                 const c10d::AllgatherOptions& options) override {
    TensorLists by_input(inputs.size());
    Tensors all;
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (const Tensors& of_rank : outputs) by_input[i].push_back(all.emplace_back(of_rank.at(i)));
      require_one_for_each_rank(by_input[i], inputs[i]);
    }
    return channel.submit(OpType::ALLGATHER_COALESCED, options.timeout, all, inputs,
                          [=](const Collectives& run) {
                            for (size_t i = 0; i < inputs.size(); ++i) run.all_gather(by_input[i], inputs[i]);
                          });
  }
  WorkHandle _allgather_base(Tensor& output, Tensor& input, const c10d::AllgatherOptions& options) override {
    Tensors outputs{output}, inputs{input};
    return allgather_into_tensor_coalesced(outputs, inputs, options);
  }
  WorkHandle allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                             const c10d::AllgatherOptions& options) override {
    for (size_t i = 0; i < inputs.size(); ++i) require_parts(outputs.at(i), size_, inputs[i]);
    return channel.submit(OpType::_ALLGATHER_BASE, options.timeout, outputs, inputs,
                          [=](const Collectives& run) {
                            for (size_t i = 0; i < inputs.size(); ++i) run.all_gather(outputs[i], inputs[i]);
                          });
  }

  WorkHandle reduce_scatter(Tensors& outputs, TensorLists& inputs,
                            const c10d::ReduceScatterOptions& options) override {
    require_one_for_each_rank(only(inputs), only(outputs));
    require_support(options.reduceOp, outputs[0]);
    return channel.submit(
        OpType::REDUCE_SCATTER, options.timeout, outputs, inputs[0],
        [=](const Collectives& run) { run.reduce_scatter(outputs[0], inputs[0], options.reduceOp); });
  }
  WorkHandle _reduce_scatter_base(Tensor& output, Tensor& input,
                                  const c10d::ReduceScatterOptions& options) override {
    Tensors outputs{output}, inputs{input};
    return reduce_scatter_tensor_coalesced(outputs, inputs, options);
  }
  WorkHandle reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                             const c10d::ReduceScatterOptions& options) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      require_parts(inputs[i], size_, outputs.at(i));
      require_support(options.reduceOp, inputs[i]);
    }
    return channel.submit(OpType::_REDUCE_SCATTER_BASE, options.timeout, outputs, inputs,
                          [=](const Collectives& run) {
                            for (size_t i = 0; i < inputs.size(); ++i)
                              run.reduce_scatter(outputs[i], inputs[i], options.reduceOp);
                          });
  }

  WorkHandle gather(TensorLists& outputs, Tensors& inputs, const c10d::GatherOptions& options) override {
    const Tensors sent = for_one_rank(only(inputs), options.rootRank);
    const Tensors received = rank_ == options.rootRank ? only(outputs) : nothing_like(inputs[0]);
    return exchange(OpType::GATHER, options.timeout, received, sent);
  }
  WorkHandle scatter(Tensors& outputs, TensorLists& inputs, const c10d::ScatterOptions& options) override {
    const Tensors received = for_one_rank(only(outputs), options.rootRank);
    const Tensors sent = rank_ == options.rootRank ? only(inputs) : nothing_like(outputs[0]);
    return exchange(OpType::SCATTER, options.timeout, received, sent, outputs);
  }
  WorkHandle alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override {
    return exchange(OpType::ALLTOALL, options.timeout, outputs, inputs);
  }
  WorkHandle alltoall_base(Tensor& output, Tensor& input, std::vector<int64_t>& output_rows,
                           std::vector<int64_t>& input_rows, const c10d::AllToAllOptions& options) override {
    require_same_dtype(output, input);
    const std::vector<int64_t> received = shares_of(output, output_rows), sent = shares_of(input, input_rows);
    TORCH_CHECK_VALUE(received[rank_] == sent[rank_], "all_to_all_single: this rank sends itself ",
                      sent[rank_], " elements, but expects ", received[rank_]);
    return channel.submit(OpType::ALLTOALL_BASE, options.timeout, {output}, {input},
                          [=](const Collectives& run) { run.all_to_all(output, input, received, sent); });
  }

  // Messages take the host's Gloo, where they also meet tensors that a peer has on its CPU.
  WorkHandle send(Tensors& tensors, int receiver, int tag) override {
    Tensors staged{staging_for(only(tensors)).copy_(tensors[0].detach())};
    return host_->send(staged, receiver, tag);
  }
  WorkHandle recv(Tensors& tensors, int sender, int tag) override {
    Tensors staged{staging_for(only(tensors))};
    return c10::make_intrusive<ReceiveWork>(host_->recv(staged, sender, tag), tensors[0], staged[0]);
  }
  WorkHandle recvAnysource(Tensors& tensors, int tag) override {
    Tensors staged{staging_for(only(tensors))};
    return c10::make_intrusive<ReceiveWork>(host_->recvAnysource(staged, tag), tensors[0], staged[0]);
  }

  WorkHandle barrier(const c10d::BarrierOptions& options) override {
    channel.settle();
    return host_->barrier(options);
  }

  Channel channel;

 private:
  static Tensor staging_for(const Tensor& tensor) { return new_pinned(tensor.sizes(), tensor.scalar_type()); }

  int checked_rank(int64_t rank) const {
    TORCH_CHECK_VALUE(rank >= 0 && rank < size_, "A group of ", size_, " has no rank ", rank);
    return static_cast<int>(rank);
  }

  void require_one_for_each_rank(const Tensors& list, const Tensor& own) const {
    TORCH_CHECK_VALUE(static_cast<int>(list.size()) == size_, "A collective needs a tensor for each of ",
                      size_, " ranks, but got ", list.size());
    for (const Tensor& tensor : list) require_same_dtype(tensor, own);
    require_parts(list[rank_], 1, own);
  }

  Tensors nothing_like(const Tensor& tensor) const {
    return Tensors(size_, new_tensor({0}, tensor.options()));
  }

  Tensors for_one_rank(const Tensor& tensor, int64_t rank) const {
    Tensors list = nothing_like(tensor);
    list[checked_rank(rank)] = tensor;
    return list;
  }

  // No rows mean equal shares.
  std::vector<int64_t> shares_of(const Tensor& tensor, std::vector<int64_t> rows) const {
    const int64_t all_rows = tensor.size(0);
    if (rows.empty()) rows.assign(size_, all_rows / size_);
    TORCH_CHECK_VALUE(static_cast<int>(rows.size()) == size_ && c10::sum_integers(rows) == all_rows &&
                          *std::min_element(rows.begin(), rows.end()) >= 0,
                      "all_to_all_single: ", all_rows, " rows cannot be split among ", size_, " ranks as [",
                      rows, "]");
    for (int64_t& share : rows) share *= c10::multiply_integers(tensor.sizes().slice(1));
    return rows;
  }

  WorkHandle all_reduce_each(const Tensors& tensors, const c10d::AllreduceOptions& options) {
    for (const Tensor& tensor : tensors) require_support(options.reduceOp, tensor);
    return channel.submit(OpType::ALLREDUCE, options.timeout, tensors, {}, [=](const Collectives& run) {
      for (const Tensor& tensor : tensors) run.all_reduce(tensor, options.reduceOp);
    });
  }

  // `results` are those of the outputs that the caller gave, if not all.
  WorkHandle exchange(OpType type, Timeout timeout, const Tensors& outputs, const Tensors& inputs,
                      const Tensors& results = {}) {
    require_one_for_each_rank(outputs, inputs.at(rank_));
    require_one_for_each_rank(inputs, outputs[rank_]);
    return channel.submit(type, timeout, results.empty() ? outputs : results, inputs,
                          [=](const Collectives& run) { run.all_to_all(outputs, inputs); });
  }

  const c10::intrusive_ptr<Backend> host_;
};

// Null if the group has another backend for the device, or none.
Channel* channel_of(c10d::ProcessGroup& group) {
  const std::vector<c10::Device> devices = group.getDeviceTypes();
  if (std::count(devices.begin(), devices.end(), c10::Device(gpu_type)) == 0) return nullptr;
  auto* ours = dynamic_cast<GpuBackend*>(group.getBackend(gpu_type).get());
  return ours != nullptr ? &ours->channel : nullptr;
}

void reduce_as_dense_ones(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), stack);
}

TORCH_LIBRARY_IMPL(c10d, SparsePrivateUse1, m) {
  m.impl("allreduce_", torch::CppFunction::makeFromBoxedFunction<&reduce_as_dense_ones>());
}

using BackendHandle = c10::intrusive_ptr<c10d::Backend>;

Timeout timeout_of(double seconds) { return Timeout(static_cast<int64_t>(seconds * 1000)); }

// With no Gloo of the group's own, single messages and barriers share the staging one.
BackendHandle new_backend(const BackendHandle& staging, double timeout_seconds) {
  return c10::make_intrusive<GpuBackend>(staging, staging, NcclWish::if_possible,
                                         timeout_of(timeout_seconds));
}

void attach(c10d::ProcessGroup& group, const BackendHandle& staging, const std::string& name,
            double timeout_seconds) {
  const NcclWish wish = name == "gloo"   ? NcclWish::never
                        : name == "nccl" ? NcclWish::asked_for
                                         : NcclWish::if_possible;
  const BackendHandle host = group.getBackend(c10::kCPU);
  const auto backend = c10::make_intrusive<GpuBackend>(host, staging, wish, timeout_of(timeout_seconds));
#if REKINDLE_TORCH_SINCE(2, 5)
  backend->setGroupUid(host->getGroupUid());
  backend->setGroupDesc(host->getGroupDesc());
#endif
  group.setBackend(gpu_type, c10d::ProcessGroup::BackendType::CUSTOM, backend);
}

}  // namespace

void bind_distributed(pybind11::module_& module) {
  const pybind11::call_guard<pybind11::gil_scoped_release> unlocked;
  module.def("new_backend", new_backend);
  module.def("attach_to_group", attach);
  module.def(
      "settle_group",
      [](c10d::ProcessGroup& group) {
        if (Channel* channel = channel_of(group)) channel->settle();
      },
      unlocked);
  module.def(
      "uses_nccl",
      [](c10d::ProcessGroup& group) {
        Channel* channel = channel_of(group);
        return channel != nullptr && channel->has_nccl();
      },
      unlocked);
  module.def("drain_collectives", Worker::drain_all, unlocked);
}

}  // namespace rekindle::adapter
