// The backward pass takes five products. Four give the gradients of the keys and values, and on the way the
// slopes, the gradients of the scores. Those are stored for the fifth, a range of queries at a time.
// Matrix units take seven products instead, and store nothing.
#include "ops/attention/operands.h"
#include "ops/attention/split_result.h"
#include "ops/attention/tiles.h"
#include "ops/copy/copy.h"
#include "ops/reduce/reduce.h"
#include "runtime/workspace.h"

namespace rekindle::ops {
namespace {

void compute_mean_slopes(Stream& stream, const View& mean_slopes, const View& gradient, const View& output) {
  const int lanes = stream.device().info().runs_threads_in_turn ? 1 : 8;
  Walk rows(mean_slopes.sizes);
  rows.add(output.selected(3, 0).strides).add(gradient.selected(3, 0).strides).add(mean_slopes.strides);
  Launch launch(stream, "ops/attention/mean_slopes.kernel", "attention_mean_slopes");
  AttentionOperands(launch)
      .input("output", "output_strides", output)
      .input("gradient", "gradient_strides", gradient)
      .finish();
  launch.define("LANES", lanes).output("mean_slopes", mean_slopes).walk("rows", rows.sort().coalesce());
  launch.index("count", rows.count()).index("width", output.sizes[3]).run_threads(rows.count() * lanes);
}

// The slopes may take a fixed multiple of the inputs' memory, which keeps the whole linear in the lengths,
// and a small share of the device's. When memory is short, they take less.
int64_t queries_at_once(Stream& stream, const Attention& job) {
  const Device& device = stream.device();
  const int64_t bytes = std::min(device.memory_limit() / 64, device.capabilities().max_buffer_bytes);
  const int64_t slopes = std::min(4 * (job.query.count() + job.key.count()), bytes / size_of(Dtype::f32));
  const int64_t pairs = job.all_heads() * job.keys();
  for (int64_t blocks = std::max<int64_t>(slopes / (pairs * slope_block), 1);; blocks /= 2) {
    const int64_t ranges = ceil_div(job.most_queries(), blocks * slope_block);
    const int64_t range =
        ranges == 1 ? job.most_queries() : round_up(ceil_div(job.most_queries(), ranges), slope_block);
    if (range <= slope_block || Workspace(stream, Dtype::f32, pairs * round_up(range, 4))) return range;
  }
}

void add_up(Stream& stream, const SplitResult& gradient) {
  static const Reduction& sum = reduction("sum");
  if (gradient.is_split()) reduce(stream, sum, gradient.target(), 1, {gradient.result()}, Dtype::f32);
}

void backward_on_matrix_units(Stream& stream, const Attention& job, const Attention::Gradients& gradients,
                              const View& output_gradient, const View& logsumexp, const View& mean_slopes) {
  if (!has_quads(output_gradient) || output_gradient.dtype != job.query.dtype) {
    const Scratch dense(stream, job.query.dtype, output_gradient.sizes);
    copy(stream, dense, output_gradient);
    return backward_on_matrix_units(stream, job, gradients, dense, logsumexp, mean_slopes);
  }
  // Either result may be absent.
  const auto sum = [&](const AttentionDivision& division, bool by_keys, const View* rows,
                       const View* values) {
    std::optional<SplitResult> row_sums, value_sums;
    if (rows != nullptr) row_sums.emplace(stream, *rows, division.splits());
    if (values != nullptr) value_sums.emplace(stream, *values, division.splits());
    Launch launch = division.launch();
    launch.define("ROWS_ARE_KEYS", by_keys)
        .define("SUMS_ROWS", rows != nullptr)
        .define("SUMS_VALUES", values != nullptr);
    AttentionOperands operands(launch);
    operands.inputs_of(job).input("gradient", "gradient_strides", output_gradient);
    if (row_sums) operands.output("summed", "summed_strides", row_sums->target());
    if (value_sums) operands.output("value_gradient", "value_gradient_strides", value_sums->target());
    operands.finish().read_only("logsumexp", logsumexp).read_only("mean_slopes", mean_slopes);
    division.run(launch, by_keys ? job.keys() : job.queries());
    if (row_sums) add_up(stream, *row_sums);
    if (value_sums) add_up(stream, *value_sums);
  };
  const auto sum_keys = [&](const AttentionDivision& division) {
    if (division.sums_apart()) sum(division, true, nullptr, &gradients.value);
    sum(division, true, &gradients.key, division.sums_apart() ? nullptr : &gradients.value);
  };
  const auto sum_queries = [&](const AttentionDivision& division) {
    sum(division, false, &gradients.query, nullptr);
  };
  sum_keys(divide_attention(stream, job, AttentionPass::keys, job.queries(), sum_keys));
  sum_queries(divide_attention(stream, job, AttentionPass::queries, job.queries(), sum_queries));
}

class Backward {
 public:
  Backward(Stream& stream, const Attention& job, const Attention::Gradients& gradients,
           const View& output_gradient, const View& logsumexp, const View& mean_slopes)
      : stream_(stream),
        job_(job),
        gradients_(gradients),
        output_gradient_(output_gradient),
        logsumexp_(logsumexp),
        mean_slopes_(mean_slopes),
        range_(queries_at_once(stream, job)),
        last_((job.most_queries() - 1) / range_ * range_),
        slopes_(stream, Dtype::f32, {job.all_heads(), job.keys(), round_up(range_, 4)}) {}

  // The last range comes first, since only that one reaches every key of a causal mask.
  void run() const {
    const AttentionDivision by_keys = divide_attention(
        stream_, job_, AttentionPass::keys, range_,
        [&](const AttentionDivision& division) { sum_keys(division, key_sums(division), last_); });
    const KeySums sums = key_sums(by_keys);
    if (job_.sequences) {
      for (const SplitResult* sum : {&sums.key, &sums.value}) {
        if (sum->is_split()) fill(stream_, sum->target(), 0);
      }
    }
    sum_keys(by_keys, sums, last_);
    const AttentionDivision by_queries =
        divide_attention(stream_, job_, AttentionPass::queries, range_,
                         [&](const AttentionDivision& division) { sum_queries(division, last_); });
    for (int64_t first = last_; first >= 0; first -= range_) {
      if (first != last_) sum_keys(by_keys, sums, first);
      sum_queries(by_queries, first);
    }
    add_up(stream_, sums.key);
    add_up(stream_, sums.value);
  }

 private:
  enum class Summed { both, keys, values };
  struct KeySums {
    SplitResult key, value;
  };

  KeySums key_sums(const AttentionDivision& division) const {
    return {{stream_, gradients_.key, division.splits(), last_ > 0},
            {stream_, gradients_.value, division.splits(), last_ > 0}};
  }

  int64_t end_of(int64_t first) const { return std::min(first + range_, job_.most_queries()); }

  Launch& declare_range(Launch& launch, int64_t first) const {
    return launch.index("first_query", first)
        .index("end_query", end_of(first))
        .index("slope_pitch", slopes_.sizes[2]);
  }

  void sum_keys(const AttentionDivision& division, const KeySums& sums, int64_t first) const {
    if (!division.sums_apart()) return sum_keys(division, sums, first, Summed::both);
    sum_keys(division, sums, first, Summed::keys);
    sum_keys(division, sums, first, Summed::values);
  }

  void sum_keys(const AttentionDivision& division, const KeySums& sums, int64_t first, Summed summed) const {
    Launch launch = division.launch();
    launch.define("SUMS_KEYS", summed != Summed::values).define("SUMS_VALUES", summed != Summed::keys);
    AttentionOperands(launch)
        .inputs_of(job_)
        .input("gradient", "gradient_strides", output_gradient_)
        .output("key_gradient", "key_gradient_strides", sums.key.target())
        .output("value_gradient", "value_gradient_strides", sums.value.target())
        .finish();
    launch.input("logsumexp", logsumexp_).input("mean_slopes", mean_slopes_).output("slopes", slopes_);
    declare_range(launch, first).define("SLOPE_BLOCK", slope_block).flag("adds", first != last_);
    division.run(launch, first == last_ ? job_.keys() : job_.keys_seen(end_of(first)));
  }

  void sum_queries(const AttentionDivision& division, int64_t first) const {
    View range = gradients_.query.shifted(first * gradients_.query.strides[2]);
    range.sizes[2] = (job_.sequences ? job_.queries() : end_of(first)) - first;
    const SplitResult sums(stream_, range, division.splits());
    Launch launch = division.launch();
    AttentionOperands(launch)
        .shape_of(job_)
        .input("key", "key_strides", job_.key)
        .output("query_gradient", "query_gradient_strides", sums.target())
        .finish();
    division.run(declare_range(launch, first).read_only("slopes", slopes_), range.sizes[2]);
    add_up(stream_, sums);
  }

  Stream& stream_;
  const Attention& job_;
  const Attention::Gradients& gradients_;
  const View &output_gradient_, &logsumexp_, &mean_slopes_;
  const int64_t range_, last_;
  const Scratch slopes_;
};

}  // namespace

void Attention::backward(Stream& stream, const Gradients& gradients, const View& output_gradient,
                         const View& output, const View& logsumexp) const {
  check_attention_results(*this, output, logsumexp);
  require(output_gradient.sizes == output.sizes && gradients.query.sizes == query.sizes &&
              gradients.key.sizes == key.sizes && gradients.value.sizes == value.sizes,
          "attention: each gradient must have the shape of its tensor");
  if (sequences) {
    for (const View* gradient : {&gradients.query, &gradients.key, &gradients.value})
      fill(stream, *gradient, 0);
  }
  const Scratch mean_slopes(stream, Dtype::f32, logsumexp.sizes);
  compute_mean_slopes(stream, mean_slopes, output_gradient, output);
  if (suits_matrix_units(stream.device(), *this, AttentionPass::keys))
    return backward_on_matrix_units(stream, *this, gradients, output_gradient, logsumexp, mean_slopes);
  Backward(stream, *this, gradients, output_gradient, logsumexp, mean_slopes).run();
}

}  // namespace rekindle::ops
