#include "ops/loss/likelihood.h"

#include "ops/copy/copy.h"
#include "ops/pointwise/pointwise.h"
#include "ops/reduce/reduce.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_target(ErrorKind::index, "nll_loss: Target {value} is out of bounds for {bound} classes");

Launch& declare_targets(Launch& launch, const LikelihoodLoss& loss, const View& scores) {
  if (!is_floating(scores.dtype))
    fail(ErrorKind::unsupported, "\"nll_loss\" not implemented for '", scores.dtype, "'");
  launch.type("T", scores.dtype)
      .input("target", loss.target)
      .may_fault(bad_target)
      .define("WEIGHTED", loss.class_weights.has_value());
  if (loss.class_weights)
    launch.input("class_weights", *loss.class_weights).index("weight_stride", loss.class_weights->strides[0]);
  return launch.scalar("ignored", Dtype::i64, loss.ignored)
      .index("classes", scores.sizes[1])
      .index("class_stride", scores.strides[1]);
}

}  // namespace

Dims LikelihoodLoss::output_shape(const Dims& input) const {
  require(input.size() >= 2 && reduced_shape(input, 0b10) == target.sizes,
          "nll_loss: size mismatch between the input ", input, " and the target ", target.sizes);
  require(target.dtype == Dtype::i64 || target.dtype == Dtype::u8,
          "nll_loss: expected a target of int64, but got ", target.dtype);
  require(!class_weights || class_weights->sizes == Dims{input[1]},
          "nll_loss: the weights must have one element for each of ", input[1], " classes");
  return reduction == LossReduction::none ? target.sizes : Dims{};
}

void LikelihoodLoss::forward(Stream& stream, const View& output, const View& total_weight,
                             const View& input) const {
  const Dims shape = output_shape(input.sizes);
  require(output.sizes == shape, "nll_loss: the output has the shape ", output.sizes, ", not ", shape);
  const Dtype wide = computed_as(input.dtype);
  Dims pair_shape = target.sizes;
  pair_shape.insert(0, 2);
  const Scratch terms(stream, wide, pair_shape);  // each target's loss, then each target's weight
  const int64_t count = target.count();

  Walk walk(target.sizes);
  walk.add(target.strides).add(input.selected(1, 0).strides).coalesce();
  Launch launch(stream, "ops/loss/likelihood.kernel", "nll_loss");
  declare_targets(launch, *this, input).define("BACKWARD", 0).input("scores", input).output("terms", terms);
  launch.walk("elements", walk).index("count", count).run_threads(count);

  if (reduction == LossReduction::none) {
    copy(stream, output, terms.selected(0, 0));
    return fill(stream, total_weight, 0);
  }
  const Scratch totals(stream, wide, {2});
  static const Reduction& sum = ops::reduction("sum");
  reduce(stream, sum, terms, ~DimSet{1}, {totals}, wide);
  static const Expression& finish = expression("nll_loss_finish");
  Pointwise call(finish, wide);
  call.output(output).output(total_weight).input(totals.selected(0, 0)).input(totals.selected(0, 1));
  call.scalar(reduction == LossReduction::mean ? 1 : 0).run(stream);
}

void LikelihoodLoss::backward(Stream& stream, const View& input_gradient, const View& output_gradient,
                              const View& total_weight) const {
  const Dims shape = output_shape(input_gradient.sizes);
  require(output_gradient.sizes == shape, "nll_loss: the gradient has the shape ", output_gradient.sizes,
          ", not ", shape);
  fill(stream, input_gradient, 0);
  Walk walk(target.sizes);
  walk.add(target.strides)
      .add(input_gradient.selected(1, 0).strides)
      .add(output_gradient.expanded(target.sizes).strides)
      .coalesce();
  Launch launch(stream, "ops/loss/likelihood.kernel", "nll_loss_backward");
  declare_targets(launch, *this, input_gradient).define("BACKWARD", 1).output("scores", input_gradient);
  launch.input("gradient", output_gradient)
      .input("total_weight", total_weight)
      .flag("mean", reduction == LossReduction::mean);
  launch.walk("elements", walk).index("count", walk.count()).run_threads(walk.count());
}

}  // namespace rekindle::ops
