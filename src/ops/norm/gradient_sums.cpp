#include "ops/norm/operands.h"
#include "runtime/scratch.h"

namespace rekindle::ops {

void Normalization::sum_gradient(Stream& stream, const View& plain, const View& products, DimSet kept_dims,
                                 const View& gradient, const Statistics& statistics) const {
  const auto walk_without = [&](DimSet dims) {
    Walk walk(reduced_shape(input.sizes, dims));
    walk.add(reduced_shape(input.strides, dims)).add(reduced_shape(gradient.strides, dims));
    return walk.add(reduced_shape(strides_along(input.sizes, statistic_dims), dims));
  };
  Walk kept = walk_without(~kept_dims), along = walk_without(kept_dims);
  const int64_t sums = kept.count(), length = along.count();
  if (sums == 0) return;
  kept.add(contiguous_strides(kept.sizes)).sort().coalesce();
  along.sort().coalesce();
  const bool columns = sums > 1 && kept.forms[0].back() < along.forms[0].back();
  const auto has_quads = [&](const View& view, int form) {
    return view.is_quad_aligned() && along.has_quads(form) && kept.keeps_quads_aligned(form);
  };
  const bool quads = !columns && along.forms[2].back() == 0 && has_quads(input, 0) && has_quads(gradient, 1);

  const auto lanes_for = [&](int64_t terms) {
    const int64_t most = default_group_size / (columns ? std::min<int64_t>(ceil_power_of_two(sums), 32) : 1);
    return std::min(ceil_power_of_two(ceil_div(terms, 8)), most);
  };
  const auto groups_for = [&](int64_t terms) {
    return ceil_div(sums, default_group_size / lanes_for(terms));
  };
  // Split to fill the device, and to keep a thread's serial sum short enough to stay accurate.
  const int64_t per_lane = length / lanes_for(length),
                wanted_groups = int64_t{8} * stream.device().capabilities().compute_units;
  const int64_t to_fill = std::min(wanted_groups / groups_for(length), per_lane / 16);
  const int64_t share =
      round_up(std::max<int64_t>(
                   ceil_div(length, std::clamp<int64_t>(std::max(to_fill, per_lane / 2048), 1, 4096)), 1),
               4);
  const int64_t splits = std::max<int64_t>(ceil_div(length, share), 1);
  const Scratch parts(stream, computed_as(input.dtype), {splits > 1 ? splits : 0, sums, 2});

  const auto run = [&](int64_t terms, bool merging) {
    Launch launch(stream, "ops/norm/gradient_sums.kernel", "norm_gradient_sums");
    declare_statistics(declare_input(launch, input), statistics).input("gradient", gradient);
    launch.output("parts", parts)
        .output("plain", plain)
        .output("products", products)
        .walk("kept", kept)
        .walk("along", along);
    launch.index("sums", sums).index("length", terms).index("share", merging ? terms : share);
    launch.scalar("lane_bits", Dtype::i32, ceil_log2(lanes_for(terms)))
        .flag("columns", columns)
        .flag("quads", quads);
    launch.flag("merging", merging).run({groups_for(terms), merging ? 1 : splits});
  };
  run(length, false);
  if (splits > 1) run(splits, true);
}

}  // namespace rekindle::ops
