#include "ops/norm/norm.h"

#include "ops/norm/operands.h"
#include "ops/pointwise/pointwise.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/norm/normalize.kernel";

const ExpressionTable expressions{{"norm_weighted_sums", "y = a * c; z = b * c"}};

View shaped(const View& view, const Dims& shape) { return View::contiguous(view.address, view.dtype, shape); }

void run_elements(Launch& launch, const Normalization& norm, const View& written,
                  const OptionalView& gradient, int64_t least_threads = 0) {
  const View& input = norm.input;
  Walk walk(input.sizes);
  walk.add(written.strides).add(input.strides);
  walk.add(strides_along(input.sizes, norm.statistic_dims))
      .add(strides_along(input.sizes, norm.parameter_dims));
  if (gradient) walk.add(gradient->strides);
  walk.sort().coalesce();
  const bool quads = written.is_quad_aligned() && walk.has_quads(0) && input.is_quad_aligned() &&
                     walk.has_quads(1) && (!gradient || (gradient->is_quad_aligned() && walk.has_quads(4)));
  const int64_t count = walk.count() / (quads ? 4 : 1);
  declare_input(launch, input).output("written", written).define("BACKWARD", gradient.has_value());
  launch.walk("elements", walk).indices("steps", {walk.forms[2].back(), walk.forms[3].back()});
  launch.flag("quads", quads).index("count", count).run_threads(std::max(count, least_threads));
}

double set_size(const Normalization& norm) {
  return static_cast<double>(product(reduced_shape(norm.input.sizes, norm.statistic_dims)));
}

void add_up(Stream& stream, const View& sums, const View& terms, DimSet dims) {
  static const Reduction& sum = reduction("sum");
  reduce(stream, sum, terms, dims, {shaped(sums, reduced_shape(terms.sizes, dims))}, terms.dtype);
}

// The dimensions of `inner`, numbered as in a tensor that has only those of `outer`.
DimSet among(DimSet inner, DimSet outer) {
  DimSet result = 0;
  for (int d = max_rank - 1; d >= 0; --d) {
    if ((outer >> d & 1) != 0) result = result << 1 | (inner >> d & 1);
  }
  return result;
}

}  // namespace

void Normalization::apply(Stream& stream, const View& output, const OptionalView& bias,
                          const Statistics& given) const {
  Launch launch(stream, kernel_file, "normalize");
  declare_parameters(declare_statistics(launch, given), weight, bias, input.dtype).define("SAVES", 0);
  run_elements(launch, *this, output, std::nullopt);
}

void Normalization::train(Stream& stream, const View& output, const OptionalView& bias, double epsilon,
                          const Statistics& saved, const RunningStatistics& running) const {
  const Dtype wide = computed_as(input.dtype);
  const Dims shape = reduced_shape(input.sizes, ~statistic_dims);
  const Scratch mean(stream, wide, shape), variance(stream, wide, shape);
  const double size = set_size(*this);
  static const Reduction& moments = reduction("var");
  Launch launch(stream, kernel_file, "normalize");
  declare_parameters(declare_statistics(launch, {mean, variance, epsilon}), weight, bias, input.dtype);
  require(is_floating(input.dtype), "normalization is not implemented for '", input.dtype, "'");
  reduce(stream, moments, input, ~statistic_dims, {variance, mean}, input.dtype, size);

  const View running_mean = or_empty(running.mean, wide), running_variance = or_empty(running.variance, wide);
  launch.define("SAVES", 1).output("saved_means", saved.mean).output("saved_spreads", saved.spread);
  launch.output("running_mean", running_mean).flag("has_running_mean", running.mean.has_value());
  launch.output("running_variance", running_variance)
      .flag("has_running_variance", running.variance.has_value());
  launch.indices("running_strides", {running_mean.strides[0], running_variance.strides[0]})
      .index("statistics", mean.count());
  launch.scalar("momentum", wide, running.momentum).scalar("unbias", wide, size / (size - 1));
  run_elements(launch, *this, output, std::nullopt, mean.count());
}

void Normalization::backward(Stream& stream, const OptionalView& input_gradient, const View& weight_gradient,
                             const View& bias_gradient, const View& gradient, const Statistics& statistics,
                             bool measured) const {
  const Dtype wide = computed_as(input.dtype);
  const auto finish = [&](const View& plain, const View& products, bool weighted) {
    Launch launch(stream, kernel_file, "normalize_backward");
    declare_parameters(declare_statistics(launch, statistics), weight, std::nullopt, input.dtype)
        .define("SAVES", 0);
    launch.input("gradient", gradient)
        .input("plain", plain)
        .input("products", products)
        .flag("measured", measured);
    launch.flag("sums_are_weighted", weighted).scalar("share", wide, 1 / set_size(*this));
    run_elements(launch, *this, *input_gradient, gradient);
  };
  if (statistic_dims == parameter_dims) {
    sum_gradient(stream, bias_gradient, weight_gradient, parameter_dims, gradient, statistics);
    if (input_gradient) finish(bias_gradient, weight_gradient, false);
    return;
  }

  // One pass over the elements serves both the parameters and the statistics.
  const DimSet kept = statistic_dims | parameter_dims;
  Dims shape = reduced_shape(input.sizes, ~kept);
  shape.insert(0, 2);
  const Scratch sums(stream, wide, shape), totals(stream, wide, {2, statistics.spread.count()});
  const View plain = sums.selected(0, 0), products = sums.selected(0, 1);
  sum_gradient(stream, plain, products, kept, gradient, statistics);
  add_up(stream, bias_gradient, plain, ~among(parameter_dims, kept));
  add_up(stream, weight_gradient, products, ~among(parameter_dims, kept));
  if (!input_gradient) return;
  if (weight) {
    static const Expression& weigh = expression("norm_weighted_sums");
    const View gains{weight->address, weight->dtype, plain.sizes,
                     strides_along(plain.sizes, among(parameter_dims, kept))};
    Pointwise(weigh, wide)
        .output(plain)
        .output(products)
        .input(plain)
        .input(products)
        .input(gains)
        .run(stream);
  }
  add_up(stream, totals, sums, ~among(statistic_dims, kept) << 1);
  finish(totals.selected(0, 0), totals.selected(0, 1), true);
}

}  // namespace rekindle::ops
