// Resize. The common forms are operators of the registry. For the others the host works out, from the sizes
// alone, which pixels each place reads.
#include <cmath>

#include "onnx/mapping.h"
#include "onnx/trace/host_values.h"

namespace rekindle::onnx {
namespace {

struct Axis {
  int place;
  Number input, output, scale;
  Number start = 0.0, end = 1.0;  // of the region
};

struct Method {
  explicit Method(const Node& node)
      : filter(node.word("mode", "nearest")),
        coordinates(
            node.word("coordinate_transformation_mode", node.version < 11 ? "asymmetric" : "half_pixel")),
        rounding(node.word("nearest_mode", node.version < 11 ? "simple" : "round_prefer_floor")),
        sharpness(node.real("cubic_coeff_a", -0.75)),
        excludes_outside(node.flag("exclude_outside")),
        antialiases(node.flag("antialias")) {}

  bool crops() const { return coordinates == "tf_crop_and_resize"; }

  std::string filter, coordinates, rounding;
  double sharpness;
  bool excludes_outside, antialiases;
};

// One axis with its numbers fixed. Places are worked out in float32, as on the CPU, whose rounding picks
// pixels.
class Sampler {
 public:
  Sampler(const Method& method, const Axis& axis)
      : method_(method),
        inputs_(fixed(axis.input)),
        outputs_(fixed(axis.output)),
        scale_(fixed_float(axis.scale)),
        start_(fixed_float(axis.start)),
        end_(fixed_float(axis.end)) {}

  Tensor nearest() const {
    Numbers pixels;
    for (int64_t i = 0; i < outputs_; ++i) pixels.emplace_back(inside(rounded(source(i))));
    return table(Dtype::i32, {outputs_}, pixels);
  }

  // The pixels and their weights, each [outputs, taps].
  std::pair<Tensor, Tensor> taps() const {
    const double narrowing = method_.antialiases ? std::min<double>(scale_, 1) : 1;
    const auto half = static_cast<int64_t>(std::ceil((method_.filter == "cubic" ? 2 : 1) / narrowing));
    Numbers pixels, weights;
    for (int64_t i = 0; i < outputs_; ++i) {
      const double centre = source(i);
      const int64_t first = static_cast<int64_t>(std::floor(centre)) + 1 - half;
      std::vector<double> row;
      double total = 0;
      for (int64_t pixel = first; pixel < first + 2 * half; ++pixel) {
        const bool counts = !method_.excludes_outside || pixel == inside(pixel);
        total +=
            row.emplace_back(counts ? weight(std::abs(static_cast<double>(pixel) - centre) * narrowing) : 0);
        pixels.emplace_back(inside(pixel));
      }
      for (const double share : row) weights.emplace_back(total != 0 ? share / total : 0);
    }
    return {table(Dtype::i32, {outputs_, 2 * half}, pixels),
            table(Dtype::f32, {outputs_, 2 * half}, weights)};
  }

  Tensor lies_inside() const {
    Numbers flags;
    for (int64_t i = 0; i < outputs_; ++i)
      flags.emplace_back(source(i) >= 0 && source(i) <= static_cast<float>(inputs_ - 1) ? 1 : 0);
    return table(Dtype::b8, {outputs_}, flags);
  }

 private:
  static float fixed_float(const Number& number) {
    holds(number == number.now().real());
    return static_cast<float>(number.now().real());
  }

  static Tensor table(Dtype dtype, const Dims& sizes, const Numbers& elements) {
    return Tensor(std::make_shared<const Constant>(Constant{{dtype, sizes}, encode(dtype, elements)}));
  }

  int64_t inside(int64_t pixel) const { return std::clamp<int64_t>(pixel, 0, inputs_ - 1); }

  float source(int64_t output) const {
    const auto x = static_cast<float>(output), in = static_cast<float>(inputs_),
               out = static_cast<float>(outputs_);
    const std::string& mode = method_.coordinates;
    if (mode == "asymmetric") return x / scale_;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / scale_;
    if (mode == "align_corners") return out > 1 ? x * (in - 1) / (out - 1) : 0;
    if (method_.crops())
      return out > 1 ? start_ * (in - 1) + x * (end_ - start_) * (in - 1) / (out - 1)
                     : (start_ + end_) * (in - 1) / 2;
    if (mode == "pytorch_half_pixel" && out <= 1) return 0;
    const float shift = mode == "half_pixel_symmetric" ? in / 2 * (1 - out / (scale_ * in)) : 0;
    return shift + (x + 0.5F) / scale_ - 0.5F;
  }

  int64_t rounded(double place) const {
    const std::string& rule = method_.rounding;
    if (rule == "round_prefer_floor") return static_cast<int64_t>(std::ceil(place - 0.5));
    if (rule == "round_prefer_ceil") return static_cast<int64_t>(std::floor(place + 0.5));
    const bool rounds_up = rule == "ceil" || (rule == "simple" && scale_ < 1);
    return static_cast<int64_t>(rounds_up ? std::ceil(place) : std::floor(place));
  }

  double weight(double distance) const {
    if (method_.filter != "cubic") return std::max(1 - distance, 0.0);
    const double a = method_.sharpness, x = distance;
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  }

  const Method& method_;
  const int64_t inputs_, outputs_;
  const float scale_, start_, end_;
};

// Those that change.
std::vector<Axis> axes_of(const Call& call, const Method& method) {
  const Tensor x = call[0];
  const Integers places = call->integers("axes", axes_between(0, x.rank()));
  const Numbers sizes = call.argument(3, ""), scales = call.argument(call->version < 11 ? 1 : 2, "scales");
  const Numbers region = method.crops() ? call.argument(1, "") : Numbers();
  require((sizes.empty() ? scales : sizes).size() == places.size(),
          "it needs a size or a scale for each axis");
  std::vector<Axis> axes;
  for (size_t i = 0; i < places.size(); ++i) {
    const Number& input = x.size(places[i]);
    const auto scaled = [&] { return Number::apply("trunc", {single(scales[i] * input)}); };
    Axis& axis = axes.emplace_back(Axis{x.axis(places[i]), input, sizes.empty() ? scaled() : sizes[i], 1.0});
    axis.scale = sizes.empty() ? scales[i] : single(real(axis.output) / larger(input, 1));
    if (!region.empty()) axis.start = region.at(i), axis.end = region.at(places.size() + i);
  }
  if (const std::string policy = call->word("keep_aspect_ratio_policy", "stretch");
      policy != "stretch" && !sizes.empty()) {
    Number common = axes[0].scale;
    for (const Axis& axis : axes) common = (policy == "not_larger" ? smaller : larger)(common, axis.scale);
    for (Axis& axis : axes) {
      axis.scale = common;
      axis.output = Number::apply("floor", {single(common * axis.input) + 0.5});
    }
  }
  const auto keeps_size = [](const Axis& axis) { return holds(axis.output == axis.input); };
  const auto stays = [&](const Axis& axis) {
    return holds(axis.scale == 1) && holds(axis.start == 0) && holds(axis.end == 1);
  };
  // As on the CPU, a result of the input's shape is the input.
  if (!method.crops() && std::all_of(axes.begin(), axes.end(), keeps_size)) return {};
  axes.erase(std::remove_if(axes.begin(), axes.end(), stays), axes.end());
  return axes;
}

// Absent unless the registry's linear interpolation samples at the same places.
Tensor interpolated(const Tensor& x, const Method& method, const std::vector<Axis>& axes) {
  const bool aligns = method.coordinates == "align_corners",
             is_pytorchs = method.coordinates == "pytorch_half_pixel";
  if (method.filter != "linear" || method.antialiases ||
      !(aligns || is_pytorchs || method.coordinates == "half_pixel"))
    return {};
  Shape shape = x.shape();
  Numbers factors(x.rank(), 0);
  int first = x.rank();
  for (const Axis& axis : axes) {
    if (holds(axis.output <= 1) || holds(axis.output == axis.input)) return {};
    first = std::min(first, axis.place);
    shape[axis.place] = axis.output;
    if (!aligns) factors[axis.place] = axis.scale;
  }
  if (first < x.rank() - 3) return {};
  factors.erase(factors.begin(), factors.begin() + first);
  return add({"interpolate",
              {x},
              {{"mode", "linear"}, {"factors", factors}, {"align_corners", aligns ? 1 : 0}},
              {},
              shape});
}

bool repeats_pixels(const Method& method, const Axis& axis) {
  const bool rounds = method.rounding.rfind("round", 0) == 0;
  const bool is_centred = method.coordinates == "half_pixel" || method.coordinates == "pytorch_half_pixel";
  const bool starts_at_edge =
      method.coordinates == "asymmetric" || method.coordinates == "tf_half_pixel_for_nn";
  const auto times = static_cast<int64_t>(axis.scale.now().real());
  return method.filter == "nearest" && (rounds ? is_centred : starts_at_edge && method.rounding != "ceil") &&
         holds(axis.scale == times);
}

Results resize(const Call& call) {
  const Method method(call.node);
  const std::vector<Axis> axes = axes_of(call, method);
  Tensor x = call[0], inside;
  Shape shape = x.shape();
  for (const Axis& axis : axes) shape[axis.place] = axis.output;
  if (is_empty(Tensor(x.dtype(), shape))) return Tensor(x.dtype(), shape);
  if (axes.empty()) return x;
  if (const Tensor direct = interpolated(x, method, axes)) return direct;
  for (const Axis& axis : axes) {
    if (repeats_pixels(method, axis)) {
      x = take(x, axis.place, arange(axis.output) / axis.scale.now().integer());
      continue;
    }
    const Sampler sampler(method, axis);
    if (method.filter == "nearest") {
      x = take(x, axis.place, sampler.nearest());
    } else {
      const auto [pixels, weights] = sampler.taps();
      const Tensor shares = reshape(weights, joined(weights.shape(), Shape(x.rank() - axis.place - 1, 1)));
      x = reduce("sum", widened(take(x, axis.place, pixels)) * shares, {axis.place + 1});
    }
    if (!method.crops()) continue;
    const Tensor flags = along(sampler.lies_inside(), axis.place, x.rank());
    inside = inside ? inside & flags : flags;
  }
  return cast(inside ? where(inside, x, call->real("extrapolation_value", 0)) : x, call[0].dtype());
}

const char* objection_to_resize(const Node& node) {
  const Method method(node);
  if (method.filter != "nearest" && is_integer(*node.inputs[0].dtype)) return "it interpolates integers";
  const std::set<std::string> known{"asymmetric",           "align_corners",        "half_pixel",
                                    "half_pixel_symmetric", "tf_half_pixel_for_nn", "pytorch_half_pixel",
                                    "tf_crop_and_resize"};
  return known.count(method.coordinates) > 0 ? nullptr : "its coordinates";
}

const MappingTable resizing{
    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     resize, objection_to_resize},
    {"Upsample", "mode scales", resize, objection_to_resize},
};

}  // namespace
}  // namespace rekindle::onnx
