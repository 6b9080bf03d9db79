#include "ops/loss/ctc.h"

#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

const FaultSite bad_label(ErrorKind::runtime,
                          "ctc_loss: the target {value} is out of range for {bound} classes");

Launch& declare(Launch& launch, const CtcLoss& loss, const View& table) {
  const View& scores = loss.scores;
  if (scores.dtype != Dtype::f32 && scores.dtype != Dtype::f64)
    fail(ErrorKind::unsupported, "\"ctc_loss\" not implemented for '", scores.dtype, "'");
  launch.type("T", scores.dtype)
      .input("scores", scores)
      .input("labels", loss.labels)
      .input("samples", loss.samples);
  return launch.indices("sizes", scores.sizes)
      .indices("strides", scores.strides)
      .index("blank", loss.blank)
      .index("width", table.sizes[2]);
}

void sum_paths(Stream& stream, const CtcLoss& loss, const View& table, const View& losses, bool reversed) {
  Launch launch(stream, "ops/loss/ctc_paths.kernel", "ctc_loss");
  declare(launch, loss, table)
      .output("table", table)
      .output("losses", losses)
      .flag("reversed", reversed)
      .may_fault(bad_label);
  launch.run({table.sizes[0]});
}

}  // namespace

void CtcLoss::forward(Stream& stream, const View& losses, const View& prefixes) const {
  sum_paths(stream, *this, prefixes, losses, false);
}

void CtcLoss::backward(Stream& stream, const View& score_gradient, const View& gradient, const View& losses,
                       const View& prefixes, bool zero_infinity) const {
  const Scratch suffixes(stream, prefixes.dtype, prefixes.sizes);
  sum_paths(stream, *this, suffixes, losses, true);
  for (const bool by_state : {false, true}) {
    const int64_t count = by_state ? prefixes.count() : scores.count();
    Launch launch(stream, "ops/loss/ctc_gradient.kernel", "ctc_loss_backward");
    declare(launch, *this, prefixes)
        .input("prefixes", prefixes)
        .input("suffixes", suffixes)
        .input("losses", losses)
        .input("gradient", gradient);
    launch.output("written", score_gradient)
        .flag("by_state", by_state)
        .flag("zero_infinity", zero_infinity)
        .index("count", count)
        .run_threads(count);
  }
}

}  // namespace rekindle::ops
