// The margin losses and CTC.
#include <ATen/OpMathType.h>
#include <ATen/core/Reduction.h>
#include <ATen/native/LossMulti.h>
#include <ATen/ops/empty.h>

#include "ops/loss/ctc.h"
#include "ops/loss/margin.h"
#include "torch/ops/label_loss.generated.h"

namespace rekindle::adapter {
namespace {

struct Margin {
  Margin(const Tensor& self, const Tensor& target) : input(self) {
    at::native::multilabel_margin_loss_shape_check(batch, classes, self.dim(), self, target);
    describe(target, true);
  }
  Margin(const Tensor& self, const Tensor& target, const at::Scalar& power, const at::Scalar& margin,
         const std::optional<Tensor>& weight)
      : input(self) {
    TORCH_CHECK(power.toDouble() == 1 || power.toDouble() == 2, "only p == 1 and p == 2 supported");
    at::native::multi_margin_loss_shape_check(batch, classes, self.dim(), self, target, weight);
    describe(target, false);
    if (weight && weight->defined()) {
      TORCH_CHECK(weight->dtype() == self.dtype(), "expected scalar type ", self.scalar_type(), " but found ",
                  weight->scalar_type());
      weights = weight->contiguous();
    }
    loss.class_weights = optional_view_of(weights);
    loss.margin = computed_in(self.scalar_type(), margin).toDouble();
    loss.squared = power.toDouble() == 2;
  }

  void describe(const Tensor& target, bool several) {
    scores = input.reshape({batch, classes}).contiguous();
    targets = target.contiguous();
    loss = {view_of(scores), view_of(targets), several, std::nullopt};
  }
  Tensor new_terms() const {
    return new_tensor(scores.sizes(), scores.options().dtype(at::toOpMathType(scores.scalar_type())));
  }

  std::tuple<Tensor, Tensor> forward(int64_t reduction, bool batched) const {
    const Tensor terms = new_terms(), is_target = new_tensor(scores.sizes(), scores.options());
    loss.forward(stream_of(input), view_of(terms), view_of(is_target));
    const Tensor sums = reduction == at::Reduction::None && batched ? terms.sum(1) : terms.sum();
    return {(reduction == at::Reduction::Mean ? sums.div_(batch) : sums).to(input.scalar_type()), is_target};
  }

  Tensor backward(const Tensor& gradient, int64_t reduction) const {
    const Tensor slopes = new_terms();
    loss.slopes(stream_of(input), view_of(slopes));
    if (reduction == at::Reduction::Mean) slopes.div_(batch);
    return slopes.mul_(gradient.unsqueeze(-1)).to(input.scalar_type()).view(input.sizes());
  }

  const Tensor& input;
  Tensor scores, targets, weights;
  int64_t batch = 0, classes = 0;
  ops::MarginLoss loss{};
};

OPERATOR(multi_margin_loss) {
  return std::get<0>(Margin(self, target, p, margin, weight).forward(reduction, target.dim() > 0));
}

OPERATOR(multi_margin_loss_backward) {
  return Margin(self, target, p, margin, weight).backward(grad_output, reduction);
}

OPERATOR(multilabel_margin_loss_forward) {
  const auto [output, is_target] = Margin(self, target).forward(reduction, self.dim() > 1);
  return {output, is_target.view(target.sizes())};
}

OPERATOR(multilabel_margin_loss_backward) { return Margin(self, target).backward(grad_output, reduction); }

// Targets are padded rows, or one after another. They may be on the host.
struct Ctc {
  Ctc(const Tensor& scores, const Tensor& targets, c10::IntArrayRef input_lengths,
      c10::IntArrayRef target_lengths, int64_t blank) {
    TORCH_CHECK(scores.numel() > 0, "log_probs tensor must not be empty");
    TORCH_CHECK(scores.dim() == 3 && (targets.dim() == 1 || targets.dim() == 2),
                "ctc_loss: expected 3D log_probs and 1D or 2D targets");
    TORCH_CHECK(targets.scalar_type() == at::kLong || targets.scalar_type() == at::kInt,
                "ctc_loss: expected targets of int64 or int32");
    TORCH_CHECK(blank >= 0 && blank < scores.size(2), "blank must be in label range");
    const int64_t batch = scores.size(1);
    TORCH_CHECK(static_cast<int64_t>(input_lengths.size()) == batch,
                "input_lengths must be of size batch_size");
    TORCH_CHECK(static_cast<int64_t>(target_lengths.size()) == batch,
                "target_lengths must be of size batch_size");
    const Tensor rows = at::empty({batch, 3}, at::kLong);
    int64_t* row = rows.mutable_data_ptr<int64_t>();
    int64_t total = 0, longest = 0;
    for (int64_t i = 0; i < batch; ++i) {
      TORCH_CHECK(input_lengths[i] >= 0 && input_lengths[i] <= scores.size(0),
                  "Expected input_lengths to have value at least 0 and at most ", scores.size(0),
                  ", but got value ", input_lengths[i]);
      TORCH_CHECK(target_lengths[i] >= 0, "Expected target_lengths to have value at least 0, but got value ",
                  target_lengths[i]);
      *row++ = input_lengths[i];
      *row++ = target_lengths[i];
      *row++ = targets.dim() == 1 ? total : i * targets.size(1);
      total += target_lengths[i];
      longest = std::max(longest, target_lengths[i]);
    }
    TORCH_CHECK(targets.dim() == 1 ? targets.size(0) == total
                                   : targets.size(0) == batch && targets.size(1) >= longest,
                "ctc_loss: targets of shape ", targets.sizes(), " do not suit the target_lengths ",
                target_lengths);
    labels = targets.to(scores.device()).contiguous();
    samples = rows.to(scores.device());
    loss = {view_of(scores), view_of(labels), view_of(samples), blank};
    table = {batch, scores.size(0), 2 * longest + 1};
  }

  Tensor labels, samples;
  Dims table;
  ops::CtcLoss loss{};
};

OPERATOR(_ctc_loss) {
  const Ctc ctc(log_probs, targets, input_lengths, target_lengths, blank);
  const Tensor losses = new_tensor({ctc.table[0]}, log_probs.options()),
               prefixes = new_tensor(sizes_of(ctc.table), log_probs.options());
  ctc.loss.forward(stream_of(log_probs), view_of(losses), view_of(prefixes));
  return {losses, prefixes};
}

OPERATOR(_ctc_loss_backward) {
  const Ctc ctc(log_probs, targets, input_lengths, target_lengths, blank);
  TORCH_CHECK(log_alpha.sizes() == sizes_of(ctc.table) && grad.numel() == ctc.table[0] &&
                  neg_log_likelihood.numel() == ctc.table[0],
              "ctc_loss: the gradient or the saved tensors do not suit the input");
  Tensor gradient = new_tensor(log_probs.sizes(), log_probs.options());
  ctc.loss.backward(stream_of(log_probs), view_of(gradient), view_of(grad.contiguous()),
                    view_of(neg_log_likelihood.contiguous()), view_of(log_alpha.contiguous()), zero_infinity);
  return gradient;
}

UPSTREAM("_ctc_loss(_backward)?.Tensor");

}  // namespace
}  // namespace rekindle::adapter
