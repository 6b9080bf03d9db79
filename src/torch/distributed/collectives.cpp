#include "torch/distributed/collectives.h"

#include <ATen/ops/cat.h>

namespace rekindle::adapter {
namespace {

using c10d::ReduceOp;
using vendor::Combination;
using vendor::Pattern;

bool is_sendable(const Tensor& tensor) {
  return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
}

// The tensor itself if its memory can be sent as it is, and else a new one.
Tensor room_for(const Tensor& tensor) {
  return is_sendable(tensor) ? tensor : new_tensor(tensor.sizes(), tensor.options());
}

Tensor plain(const Tensor& tensor) { return room_for(tensor).copy_(tensor); }

Tensor flat(const Tensor& plain) { return plain.as_strided({plain.numel()}, {1}); }

// As numbers that a transport can combine.
Tensor numbers_of(const Tensor& plain) {
  if (plain.is_complex()) return flat(at::view_as_real(plain));
  return plain.scalar_type() == at::kBool ? flat(plain).view(at::kByte) : flat(plain);
}

std::vector<int64_t> counts_of(at::TensorList tensors) {
  std::vector<int64_t> counts;
  for (const Tensor& tensor : tensors) counts.push_back(tensor.numel());
  return counts;
}

bool are_even(at::TensorList tensors) {
  return std::all_of(tensors.begin(), tensors.end(),
                     [&](const Tensor& tensor) { return tensor.numel() == tensors[0].numel(); });
}

// Flat room for all the tensors, and its part for each, in that tensor's shape.
struct Packed {
  explicit Packed(at::TensorList tensors) {
    const std::vector<int64_t> counts = counts_of(tensors);
    whole = new_tensor({c10::sum_integers(counts)}, tensors[0].options());
    parts = whole.split_with_sizes(counts);
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = parts[i].view(tensors[i].sizes());
  }

  Tensor whole;
  std::vector<Tensor> parts;
};

void copy_each(at::TensorList to, at::TensorList from) {
  for (size_t i = 0; i < to.size(); ++i) to[i].copy_(from[i]);
}

Combination combination_for(const ReduceOp& operation, bool is_bool) {
  switch (operation.op_) {
    case ReduceOp::PRODUCT:
      return Combination::product;
    case ReduceOp::MIN:
      return Combination::minimum;
    case ReduceOp::MAX:
      return Combination::maximum;
    case ReduceOp::BAND:
      return Combination::bitwise_and;
    case ReduceOp::BOR:
      return Combination::bitwise_or;
    case ReduceOp::BXOR:
      return Combination::bitwise_xor;
    default:
      return is_bool ? Combination::maximum : Combination::sum;
  }
}

Tensor premultiplied(const Tensor& numbers, const ReduceOp& operation) {
  const auto& factor = static_cast<const c10d::NCCLPreMulSumSupplement&>(*operation.supplement_);
  if (!factor.tensor_factor.defined()) return numbers * factor.double_factor;
  return numbers * factor.tensor_factor.reshape({});
}

}  // namespace

void Collectives::move(const vendor::Collective& job, const Tensor& output, const Tensor& input) const {
  const Tensor source = plain(input), target = output.is_same(input) ? source : room_for(output);
  transport_.run(job, flat(target).view(at::kByte), flat(source).view(at::kByte), timeout_);
  output.copy_(target);
}

void Collectives::combine(vendor::Collective job, const Tensor& output, const Tensor& input,
                          const ReduceOp& operation) const {
  job.combination = combination_for(operation, input.scalar_type() == at::kBool);
  const Tensor source = plain(input), target = output.is_same(input) ? source : room_for(output);
  Tensor terms = numbers_of(source);
  const Tensor results = numbers_of(target);
  const bool averages = operation.op_ == ReduceOp::AVG;
  const bool divides_first = averages && terms.scalar_type() == at::kHalf;  // or the sum might overflow
  if (divides_first) terms = terms / transport_.ranks();
  if (operation.op_ == ReduceOp::PREMUL_SUM) terms = premultiplied(terms, operation);
  transport_.run(job, results, terms, timeout_);
  if (job.pattern == Pattern::reduce && transport_.rank() != job.root) return;
  if (averages && !divides_first)
    results.is_floating_point() ? results.div_(transport_.ranks())
                                : results.div_(transport_.ranks(), "trunc");
  output.copy_(target);
}

void Collectives::all_reduce(Tensor sparse, const Entries& own, bool averages) const {
  const Tensor gathered = own.indices.new_empty({transport_.ranks()});
  all_gather(gathered, own.indices.new_full({1}, own.count()));
  const Tensor counts = gathered.cpu();
  const auto of_all_ranks = [&](const Tensor& rows) {
    std::vector<Tensor> parts;
    c10::DimVector sizes(rows.sizes());
    for (int rank = 0; rank < transport_.ranks(); ++rank) {
      sizes[0] = counts[rank].item<int64_t>();
      parts.push_back(rows.new_empty(sizes));
    }
    all_gather(parts, rows);
    return at::cat(parts);
  };
  const Tensor indices = of_all_ranks(own.indices.t()).t(), values = of_all_ranks(own.values);
  assign_sparse(sparse, Entries(indices, averages ? values.div(transport_.ranks()) : values, own.sizes, false)
                            .coalesced()
                            .tensor());
}

void Collectives::broadcast(const Tensor& tensor, int root) const {
  move({Pattern::broadcast, {}, root}, tensor, tensor);
}

void Collectives::all_reduce(const Tensor& tensor, const ReduceOp& operation) const {
  combine({Pattern::all_reduce}, tensor, tensor, operation);
}

void Collectives::reduce(const Tensor& tensor, const ReduceOp& operation, int root) const {
  combine({Pattern::reduce, {}, root}, tensor, tensor, operation);
}

void Collectives::all_gather(const Tensor& output, const Tensor& input) const {
  move({Pattern::all_gather}, output, input);
}

void Collectives::reduce_scatter(const Tensor& output, const Tensor& input, const ReduceOp& operation) const {
  combine({Pattern::reduce_scatter}, output, input, operation);
}

void Collectives::all_gather(at::TensorList outputs, const Tensor& input) const {
  const Packed packed(outputs);
  if (are_even(outputs)) {
    all_gather(packed.whole, input);
  } else {
    flat(packed.parts[transport_.rank()]).copy_(flat(plain(input)));
    for (int root = 0; root < transport_.ranks(); ++root) broadcast(packed.parts[root], root);
  }
  copy_each(outputs, packed.parts);
}

void Collectives::reduce_scatter(const Tensor& output, at::TensorList inputs,
                                 const ReduceOp& operation) const {
  const Packed packed(inputs);
  copy_each(packed.parts, inputs);
  if (are_even(inputs)) return reduce_scatter(output, packed.whole, operation);
  all_reduce(packed.whole, operation);
  output.copy_(packed.parts[transport_.rank()].view(output.sizes()));
}

void Collectives::all_to_all(at::TensorList outputs, at::TensorList inputs) const {
  const Packed arriving(outputs), leaving(inputs);
  copy_each(leaving.parts, inputs);
  all_to_all(arriving.whole, leaving.whole, counts_of(outputs), counts_of(inputs));
  copy_each(outputs, arriving.parts);
}

void Collectives::all_to_all(const Tensor& output, const Tensor& input, std::vector<int64_t> received,
                             std::vector<int64_t> sent) const {
  for (std::vector<int64_t>* counts : {&received, &sent}) {
    for (int64_t& count : *counts) count *= input.element_size();
  }
  move({Pattern::all_to_all, {}, 0, std::move(sent), std::move(received)}, output,
       output.is_alias_of(input) ? input.clone() : input);
}

}  // namespace rekindle::adapter
