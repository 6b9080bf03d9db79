// Shapes, and operators that make tensors or move their elements to known places.
#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

Results shape_of(const Call& call) {
  const Tensor x = call[0];
  const auto place = [&](int64_t given) {
    return static_cast<int>(std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank()));
  };
  const int start = place(call->integer("start", 0)),
            end = std::max(start, place(call->integer("end", x.rank())));
  return Tensor(Dtype::i64, {end - start}, x.sizes(start, end));
}

Results reshaped(const Call& call) {
  const Tensor x = call[0];
  Shape shape = read(call[1]);
  std::optional<size_t> inferred;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (holds(0 < shape[d])) continue;
    const int64_t given = fixed(shape[d]);
    require(given == 0 || (given == -1 && !inferred), "it cannot make the shape ", sizes_now(read(call[1])));
    if (given == -1) inferred = d;
    if (given == -1 || !call->flag("allowzero")) shape[d] = given == 0 ? x.size(static_cast<int>(d)) : 1;
  }
  if (inferred) {
    // Beside a size of zero, the others decide.
    const auto without_zeros = [](Shape sizes) {
      for (Number& size : sizes) size = size.now().is_zero() ? 1 : size;
      return product(sizes);
    };
    const bool has_zero = product(shape).now().is_zero();
    shape[*inferred] =
        has_zero ? without_zeros(x.shape()) / without_zeros(shape) : x.count() / product(shape);
  }
  return reshape(x, shape);
}

Results flatten(const Call& call) {
  const Tensor x = call[0];
  const int64_t given = call->integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return reshape(x, {product(x.sizes(0, axis)), product(x.sizes(axis, x.rank()))});
}

Results squeeze(const Call& call) {
  const Tensor x = call[0];
  std::set<int> axes;
  for (const int64_t axis : fixed(call.argument(1, "axes"))) axes.insert(x.axis(axis));
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (axes.empty() ? !holds(x.size(d) == 1) : axes.count(d) == 0) shape.push_back(x.size(d));
  }
  return reshape(x, shape);
}

Results unsqueezed(const Call& call) {
  const Integers given = fixed(call.argument(1, "axes"));
  const int64_t rank = call[0].rank() + static_cast<int64_t>(given.size());
  std::set<int64_t> axes;
  for (const int64_t axis : given) {
    require(axis >= -rank && axis < rank && axes.insert(axis < 0 ? axis + rank : axis).second,
            "it cannot add the axis ", axis);
  }
  Shape shape = call[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(call[0], shape);
}

Results transposed(const Call& call) {
  const Integers axes = axes_between(0, call[0].rank());
  return permute(call[0], call->integers("perm", {axes.rbegin(), axes.rend()}));
}

Tensor backward_slice(const Tensor& x, int64_t axis, const Number& start, const Number& end,
                      const Number& step) {
  if (is_empty(x) && holds(x.size(axis) == 0)) return x;
  const Number& size = x.size(axis);
  const auto place = [&](const Number& given, int lowest) {
    return larger(lowest, smaller(smaller(given, size) + choose(given < 0, size, 0), size - 1));
  };
  // As on the CPU, the highest integers mean "to the end" in this direction too.
  const bool is_open = holds(end == INT32_MAX) || holds(end == INT64_MAX);
  const Number first = place(start, 0), last = is_open ? -1 : place(end, -1), stride = larger(step, -size);
  return take(x, axis, arange(larger(0, (first - last - stride - 1) / -stride), Dtype::i32, first, stride));
}

Results sliced(const Call& call) {
  Tensor x = call[0];
  const Numbers starts = call.argument(1, "starts"), ends = call.argument(2, "ends"),
                steps = call.argument(4, "");
  const Integers axes = fixed(call.argument(3, "axes"));
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = axes.empty() ? static_cast<int64_t>(i) : axes.at(i);
    const Number step = steps.empty() ? 1 : steps.at(i);
    x = (holds(step < 0) ? backward_slice : slice)(x, axis, starts[i], ends.at(i), step);
  }
  return x;
}

Results split(const Call& call) {
  const int64_t axis = call->integer("axis", 0);
  const auto count = static_cast<int64_t>(call->outputs.size());
  const Number size = call[0].size(axis);
  Numbers sizes = call.argument(1, "split"), starts{0};
  const bool is_even = sizes.empty();
  if (is_even) sizes.assign(count, (size + count - 1) / count);
  for (const Number& part : sizes) starts.push_back(starts.back() + part);
  require(is_even || holds(starts.back() == size), "the parts ", sizes_now(sizes),
          " do not make up the axis");
  Tensors parts;
  for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(slice(call[0], axis, starts[i], starts[i + 1]));
  return parts;
}

Results tile(const Call& call) {
  Tensor x = call[0];
  const Numbers counts = read(call[1]);
  for (int d = 0; d < x.rank(); ++d) {
    if (counts.at(d).is_always(1)) continue;
    const Tensor spaced = unsqueeze(x, d);
    Shape shape = spaced.shape();
    shape[d] = counts[d];
    x = merge_axes(expand(spaced, shape), d, d + 2);
  }
  return x;
}

Tensor pad_from_inside(Tensor x, const std::string& mode, int axis, const Number& before,
                       const Number& after) {
  x = slice(x, axis, larger(-before, 0), x.size(axis) - larger(-after, 0));
  const Number size = x.size(axis), lead = larger(before, 0);
  const Tensor places = arange(size + lead + larger(after, 0), Dtype::i32, -lead);
  if (mode == "edge") return take(x, axis, pointwise("clamp", {places, 0, size - 1}));
  if (mode == "wrap") return take(x, axis, pointwise("remainder", {places, size}));
  require(mode == "reflect", "it has no mode ", mode);
  const Number period = larger(2 * size - 2, 1);
  const Tensor phase = pointwise("remainder", {places, period});
  return take(x, axis, pointwise("minimum", {phase, period - phase}));
}

Results padded(const Call& call) {
  Tensor x = call[0];
  const Numbers amounts = call.argument(1, "pads"), value = call.argument(2, "value");
  const Integers axes = call[3] ? fixed(read(call[3])) : axes_between(0, x.rank());
  require(amounts.size() == 2 * axes.size(), "it needs two amounts for each axis");
  Numbers before(x.rank(), 0), after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[x.axis(axes[i])] = amounts[i];
    after[x.axis(axes[i])] = amounts[axes.size() + i];
  }
  const std::string mode = call->word("mode", "constant");
  if (mode == "constant") return pad(x, before, after, value.empty() ? 0 : value[0]);
  for (int d = 0; d < x.rank(); ++d) {
    if (!allows(before[d] == 0) || !allows(after[d] == 0))
      x = pad_from_inside(x, mode, d, before[d], after[d]);
  }
  return x;
}

Results depth_to_space(const Call& call) {
  const Tensor x = call[0];
  const int64_t side = call->integer("blocksize");
  const Number channels = x.size(1) / (side * side);
  const Tensor blocks = call->word("mode", "DCR") == "DCR"
                            ? permute(split_axis(x, 1, {side, side, channels}), {0, 3, 4, 1, 5, 2})
                            : permute(split_axis(x, 1, {channels, side, side}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.size(0), channels, x.size(2) * side, x.size(3) * side});
}

Results space_to_depth(const Call& call) {
  const Tensor x = call[0];
  const int64_t side = call->integer("blocksize");
  const Tensor blocks = reshape(x, {x.size(0), x.size(1), x.size(2) / side, side, x.size(3) / side, side});
  const bool channels_last = call->word("mode", "DCR") == "DCR";
  return merge_axes(permute(blocks, channels_last ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4}),
                    1, 4);
}

Results constant_of_shape(const Call& call) {
  if (!call->has("value")) return full(read(call[0]), Dtype::f32, 0);
  const Tensor value(std::get<std::shared_ptr<const Constant>>(call->attributes.at("value")));
  return expand(reshape(value, {}), read(call[0]));
}

Results range(const Call& call) {
  const Dtype dtype = call[0].dtype();
  const Number start = read_one(call[0]), step = read_one(call[2]), gap = read_one(call[1]) - start;
  const Number span = dtype == Dtype::f64 || is_integer(dtype) ? real(gap) : single(gap);
  const Number count = larger(Number::apply("ceil", {span / step}), 0);
  return cast(arange(count, is_floating(dtype) ? computed_as(dtype) : dtype, start, step), dtype);
}

// Of each element of a matrix.
Tensor diagonals_of(const Tensor& x) { return arange(x.size(-1)) - unsqueeze(arange(x.size(-2)), 1); }

Results triangle(const Call& call) {
  const Number limit = call[0].size(-1) + call[0].size(-2);
  const Number diagonal = call[1] ? larger(smaller(read_one(call[1]), limit), -limit) : 0;
  return where(pointwise(call->integer("upper", 1) != 0 ? "ge" : "le", {diagonals_of(call[0]), diagonal}),
               call[0], 0);
}

// clang-format off
const MappingTable movements{
    {"Shape", "start end", shape_of},
    {"Size", "", [](const Call& call) { return Tensor(Dtype::i64, {}, {call[0].count()}); }},
    {"Reshape", "allowzero", reshaped},
    {"Flatten", "axis", flatten},
    {"Squeeze", "axes", squeeze},
    {"Unsqueeze", "axes", unsqueezed},
    {"Transpose", "perm", transposed},
    {"Expand", "", [](const Call& call) { return expand(call[0], broadcast(call[0].shape(), read(call[1]))); }},
    {"Concat", "axis", [](const Call& call) { return concatenate(call.inputs, call->integer("axis")); }},
    {"Slice", "starts ends axes", sliced},
    {"Split", "axis split num_outputs", split},
    {"Tile", "", tile},
    {"Pad", "mode pads value", padded},
    {"DepthToSpace", "blocksize mode", depth_to_space},
    {"SpaceToDepth", "blocksize mode", space_to_depth},
    {"ConstantOfShape", "value", constant_of_shape},
    {"Range", "stash_type", range},
    {"Trilu", "upper", triangle},
    {"EyeLike", "dtype k", [](const Call& call) { return cast(equal(diagonals_of(call[0]), call->integer("k", 0)), call.result_dtype()); }},
};
// clang-format on

}  // namespace
}  // namespace rekindle::onnx
