#pragma once

#include "torch/distributed/transport.h"
#include "torch/ops/sparse/entries.h"

namespace rekindle::adapter {

// Torch's collectives, on tensors of any layout, made of the transport's flat ones. The caller checks sizes.
class Collectives {
 public:
  Collectives(Transport& transport, Timeout timeout) : transport_(transport), timeout_(timeout) {}

  void broadcast(const Tensor& tensor, int root) const;
  void all_reduce(const Tensor& tensor, const c10d::ReduceOp& operation) const;
  // Gives the COO tensor the sum of all ranks' entries, of which these are this rank's.
  void all_reduce(Tensor sparse, const Entries& own, bool averages) const;
  void reduce(const Tensor& tensor, const c10d::ReduceOp& operation, int root) const;

  // The larger tensor holds equal parts, in the order of the ranks.
  void all_gather(const Tensor& output, const Tensor& input) const;
  void reduce_scatter(const Tensor& output, const Tensor& input, const c10d::ReduceOp& operation) const;
  // The lists have a tensor for each rank, and their sizes may differ.
  void all_gather(at::TensorList outputs, const Tensor& input) const;
  void reduce_scatter(const Tensor& output, at::TensorList inputs, const c10d::ReduceOp& operation) const;
  void all_to_all(at::TensorList outputs, at::TensorList inputs) const;
  // The lists count the elements for each rank.
  void all_to_all(const Tensor& output, const Tensor& input, std::vector<int64_t> received,
                  std::vector<int64_t> sent) const;

 private:
  void move(const vendor::Collective& job, const Tensor& output, const Tensor& input) const;
  void combine(vendor::Collective job, const Tensor& output, const Tensor& input,
               const c10d::ReduceOp& operation) const;

  Transport& transport_;
  const Timeout timeout_;
};

}  // namespace rekindle::adapter
