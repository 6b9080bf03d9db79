#include "ops/loss/margin.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_target(ErrorKind::runtime,
                           "margin loss: target {value} is out of range for {bound} classes");

void run(Stream& stream, const MarginLoss& loss, const View& written, const std::optional<View>& is_target) {
  const View& scores = loss.scores;
  if (!is_floating(scores.dtype))
    fail(ErrorKind::unsupported, "margin losses are not implemented for '", scores.dtype, "'");
  require(loss.targets.dtype == Dtype::i64, "margin loss: expected a target of int64, but got ",
          loss.targets.dtype);
  Launch launch(stream, "ops/loss/margin.kernel", is_target ? "margin_loss" : "margin_loss_backward");
  launch.type("T", scores.dtype)
      .input("scores", scores)
      .input("targets", loss.targets)
      .output("written", written)
      .may_fault(bad_target);
  launch.input("class_weights", loss.class_weights.value_or(scores))
      .flag("weighted", loss.class_weights.has_value());
  if (is_target) launch.output("is_target", *is_target);
  launch.define("BACKWARD", !is_target)
      .flag("several", loss.several)
      .flag("squared", loss.squared)
      .scalar("margin", scores.dtype, loss.margin);
  launch.index("classes", scores.sizes[1]).index("count", scores.count()).run_threads(scores.count());
}

}  // namespace

void MarginLoss::forward(Stream& stream, const View& terms, const View& is_target) const {
  run(stream, *this, terms, is_target);
}

void MarginLoss::slopes(Stream& stream, const View& derivatives) const {
  run(stream, *this, derivatives, std::nullopt);
}

}  // namespace rekindle::ops
