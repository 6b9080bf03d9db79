#include "ops/attention/operands.h"
#include "ops/attention/split_result.h"
#include "ops/attention/tiles.h"
#include "ops/copy/copy.h"

namespace rekindle::ops {
namespace {

// What a forward kernel writes, for any number of splits of the keys.
class Results {
 public:
  Results(Stream& stream, const View& output, const View& logsumexp, int64_t splits)
      : stream_(stream), output_(stream, output, splits), logsumexp_(logsumexp), splits_(splits) {
    if (splits > 1) statistics_.emplace(stream, Dtype::f32, Dims{logsumexp.count(), splits, 2});
  }

  void declare(Launch& launch, const Attention& job) const {
    AttentionOperands(launch).inputs_of(job).output("output", "output_strides", output_.target()).finish();
    launch.output("statistics", statistics_ ? *statistics_ : logsumexp_);
  }

  void combine() const {
    if (!statistics_) return;
    const View& output = output_.result();
    Dims row_strides = contiguous_strides(logsumexp_.sizes);
    row_strides.push_back(0);
    Walk elements(output.sizes);
    elements.add(output.strides).add(row_strides).add_coordinate(3).coalesce();
    const int lane_bits = std::min(ceil_log2(ceil_div(splits_, 8)), 5);
    Launch launch(stream_, "ops/attention/combine.kernel", "attention_combine");
    launch.type("T", Dtype::f32).input("parts", output_.target()).input("statistics", *statistics_);
    launch.output("output", output).output("logsumexp", logsumexp_).walk("elements", elements);
    launch.index("count", output.count()).index("splits", splits_).scalar("lane_bits", Dtype::i32, lane_bits);
    launch.run_threads(output.count() << lane_bits);
  }

 private:
  Stream& stream_;
  const SplitResult output_;
  const View& logsumexp_;
  int64_t splits_;
  std::optional<Scratch> statistics_;
};

void decode(Stream& stream, const Attention& job, const View& output, const View& logsumexp) {
  const int64_t sharers = job.sharing() * job.queries(), rows = sharers == 1 ? 1 : 4;
  const int64_t blocks = ceil_div(sharers, rows);
  const int64_t splits = job.causal ? 1 : ceil_div(job.keys(), default_group_size);
  const Results results(stream, output, logsumexp, splits);
  Launch launch(stream, "ops/attention/decode.kernel", "attention_decode");
  results.declare(launch, job);
  launch.define("ROWS", rows).define("MAX_WIDTH", max_attention_width);
  launch.index("blocks", blocks).index("splits", splits);
  launch.scalar("team_bits", Dtype::i32, std::max(ceil_log2(ceil_div(output.sizes[3], 4)), 2));
  launch.run({job.all_heads() / job.sharing() * blocks * splits});
  results.combine();
}

}  // namespace

void Attention::forward(Stream& stream, const View& output, const View& logsumexp) const {
  check_attention_results(*this, output, logsumexp);
  constexpr int most_queries_to_decode = 16;
  if (queries() <= most_queries_to_decode && dropout == 0 && !sequences)
    return decode(stream, *this, output, logsumexp);
  if (sequences) fill(stream, output, 0);
  const auto run = [&](const AttentionDivision& division) {
    const Results results(stream, output, logsumexp, division.splits());
    Launch launch = division.launch();
    results.declare(launch, *this);
    division.run(launch, queries());
    results.combine();
  };
  run(divide_attention(stream, *this, AttentionPass::forward, queries(), run));
}

}  // namespace rekindle::ops
