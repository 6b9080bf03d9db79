#include "ops/optimizer/moments.h"

#include <cmath>

#include "runtime/launch.h"

namespace rekindle::ops {

void MomentUpdate::run(Stream& stream) const {
  const int64_t count = parameter.count();
  const int moment_count = rule == Rule::ademamix ? 3 : rule == Rule::adam ? 2 : 1;
  const bool has_codes = !levels.empty();
  require(is_floating(parameter.dtype) && gradient.dtype == parameter.dtype && gradient.count() == count &&
              parameter.is_contiguous() && gradient.is_contiguous(),
          "expected a contiguous parameter and a gradient like it, but got ", parameter.dtype, " ",
          parameter.sizes, " and ", gradient.dtype, " ", gradient.sizes);
  require(moments.size() == moment_count && scales.size() == levels.size() &&
              (!has_codes || levels.size() == moment_count),
          "this optimizer has ", moment_count, " states, but got ", moments.size());

  Launch launch(stream, "ops/optimizer/moments.kernel", "update_moments");
  launch.type("T", Dtype::f32).define("RULE", static_cast<int>(rule)).define("MOMENTS", moment_count);
  launch.define("HAS_CODES", has_codes).define("KEEPS_CHANGE", change.has_value());
  launch.output("parameter", parameter).read_only("gradient", gradient).index("count", count);
  if (change) launch.output("change", *change);
  constexpr std::array<std::array<const char*, 3>, 3> names{{{"first", "first_levels", "first_scales"},
                                                             {"second", "second_levels", "second_scales"},
                                                             {"third", "third_levels", "third_scales"}}};
  for (int i = 0; i < moment_count; ++i) {
    const View& moment = moments[i];
    launch.output(names[i][0], moment);
    if (has_codes) {
      BlockCodes{moment, scales[i], levels[i], block_size}.check(count);
      require(levels[i].count() == 256, "expected 256 levels, but got ", levels[i].count());
      launch.read_only(names[i][1], levels[i]).output(names[i][2], scales[i]);
    } else {
      require(moment.dtype == Dtype::f32 && moment.is_contiguous() && moment.count() == count,
              "expected a state of ", count, " float32 elements, but got ", moment.dtype, " ", moment.sizes);
    }
  }
  const auto number = [&](const char* name, double value) { launch.scalar(name, Dtype::f32, value); };
  const std::array<Scalar, 3> betas{beta1, beta2, beta3}, rests{1 - beta1, 1 - beta2, 1 - beta3};
  launch.scalars("betas", Dtype::f32, betas.data(), 3).scalars("rests", Dtype::f32, rests.data(), 3);
  number("first_correction", 1 - std::pow(beta1, step));
  number("second_correction", std::sqrt(1 - std::pow(beta2, step)));
  number("rate", rate), number("alpha", alpha), number("epsilon", epsilon);
  number("weight_decay", weight_decay), number("gradient_scale", gradient_scale);
  launch.flag("is_first_step", step == 1).group_size(block_size).run_threads(count);
}

}  // namespace rekindle::ops
