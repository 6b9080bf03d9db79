#include "ops/index/places.h"

#include <numeric>

#include "ops/copy/copy.h"
#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/index/places.kernel";
constexpr std::array<const char*, Places::max_axes> index_names{"index0", "index1", "index2", "index3",
                                                                "index4", "index5", "index6", "index7"};

View with_a_dimension(const View& view) { return view.rank() == 0 ? view.unsqueezed(0) : view; }

// `dense` is the tensor that has one element for each place.
void visit(Launch& launch, const Places& places, const View& dense) {
  Walk walk(places.shape());
  walk.add(dense.expanded(places.shape()).strides).add(places.base.strides);
  Dims sizes, strides;
  for (const Places::Axis& axis : places.axes) {
    launch.input(index_names[sizes.size()], axis.index);
    walk.add(axis.index.expanded(places.shape()).strides);
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  if (walk.count() == 0) return;
  launch.define("AXES", sizes.size()).indices("sizes", sizes).indices("strides", strides);
  launch.may_fault(places.rule.fault).flag("wraps", places.rule.wraps);
  launch.flag("ignores", places.ignored.has_value())
      .scalar("ignored", Dtype::i64, places.ignored.value_or(0));
  launch.index("reach", reach_of(places).count());  // so that index_t can hold every place
  launch.walk("elements", walk.sort().coalesce()).index("count", walk.count()).run_threads(walk.count());
}

// Rows that move whole do so in the widest elements that their alignment allows, with fewer threads.
void widen_rows(const Device& device, Places& places, View& dense) {
  const int last = places.base.rank() - 1;
  constexpr int64_t worth_a_kernel = 1 << 16;
  if (places.base.count() < worth_a_kernel) return;
  dense = dense.expanded(places.shape());
  if (places.base.strides[last] != 1 || dense.strides[last] != 1) return;
  int64_t common = places.shape()[last];
  for (int d = 0; d < last; ++d) {
    if (places.shape()[d] > 1) common = std::gcd(common, std::gcd(places.base.strides[d], dense.strides[d]));
  }
  for (const Places::Axis& axis : places.axes) {
    if (axis.index.expanded(places.shape()).strides[last] != 0) return;
    common = std::gcd(common, axis.stride);
  }
  const int64_t size = size_of(dense.dtype), widest = device.capabilities().fp64 ? 16 : 8;
  int64_t bytes = std::gcd(common * size, widest);
  while (places.base.address % bytes != 0 || dense.address % bytes != 0) bytes /= 2;
  const int64_t joined = bytes / size;
  if (joined < 2) return;
  for (Places::Axis& axis : places.axes) {
    axis.index = axis.index.expanded(places.shape());
    axis.index.sizes[last] /= joined;
    axis.stride /= joined;
  }
  for (View* view : {&places.base, &dense}) {
    view->dtype = bits_of_width(bytes);
    view->sizes[last] /= joined;
    for (int d = 0; d < last; ++d) view->strides[d] /= joined;
  }
}

}  // namespace

IndexRule::IndexRule(const char* operator_name, ErrorKind kind, Negative negative)
    : fault(kind,
            concat(operator_name, ": index {value} is out of bounds for a dimension with size {bound}")),
      wraps(negative == Negative::wraps) {}

Places Places::of_elements(const IndexRule& rule, const View& tensor, int dim, const View& index) {
  View base = with_a_dimension(tensor);
  const Axis axis{with_a_dimension(index), base.sizes[dim], base.strides[dim]};
  base.sizes[dim] = axis.index.rank() == base.rank() ? axis.index.sizes[dim] : -1;
  require(axis.index.rank() == base.rank() && std::equal(base.sizes.begin(), base.sizes.end(),
                                                         axis.index.sizes.begin(), std::greater_equal<>()),
          "an index of shape ", index.sizes, " does not fit a tensor of shape ", tensor.sizes);
  base.sizes = axis.index.sizes;
  base.strides[dim] = 0;
  return {rule, base, {axis}, std::nullopt};
}

Places Places::of_slices(const IndexRule& rule, const View& tensor, int dim, const View& index) {
  View spread{index.address, index.dtype, with_a_dimension(tensor).sizes, {}};
  spread.strides = Dims::filled(spread.rank(), 0);
  spread.sizes[dim] = index.count();
  spread.strides[dim] = with_a_dimension(index).strides[0];
  return of_elements(rule, tensor, dim, spread);
}

View reach_of(const Places& places) {
  int64_t span = places.base.span();
  for (const Places::Axis& axis : places.axes) {
    span = span == 0 || axis.size == 0 ? 0 : span + (axis.size - 1) * axis.stride;
  }
  return View::contiguous(places.base.address, places.base.dtype, {span});
}

void gather(Stream& stream, View out, Places from) {
  widen_rows(stream.device(), from, out);
  Launch launch(stream, kernel_file, "gather");
  launch.define_text("VISIT", "if (found) out[at[0]] = in[place]");
  visit(launch.output("out", as_bits(out)).input("in", as_bits(reach_of(from))), from, out);
}

void scatter(Stream& stream, Places to, View source) {
  widen_rows(stream.device(), to, source);
  Launch launch(stream, kernel_file, "scatter");
  launch.define_text("VISIT", "if (found) out[place] = in[at[0]]");
  visit(launch.output("out", as_bits(reach_of(to))).input("in", as_bits(source)), to, source);
}

void scatter_extremes(Stream& stream, const Places& to, const View& source, bool greatest) {
  Launch launch(stream, kernel_file, "scatter_extremes");
  launch.library("ops/index/extremes.kernel").flag("greatest", greatest);
  launch.define_text("VISIT",
                     "if (found) keep_extreme(p.greatest, (GLOBAL uint*)out + place, (uint)in[at[0]])");
  visit(launch.output("out", reach_of(to)).input("in", as_bits(source)), to, source);
}

void scatter_sums_in_any_order(Stream& stream, const Places& to, const View& source) {
  Launch launch(stream, kernel_file, "scatter_sums");
  launch.library("runtime/dialect/float_atomics.kernel");
  launch.define_text("VISIT", "if (found) atomic_add_float(out + place, in[at[0]])");
  visit(launch.output("out", reach_of(to)).input("in", source), to, source);
}

void locate(Stream& stream, const View& out, const Places& places) {
  Launch launch(stream, kernel_file, "locate");
  launch.define_text("VISIT", "out[at[0]] = (VALUE(out))(found ? place : (index_t)(-1))");
  visit(launch.output("out", out), places, out);
}

}  // namespace rekindle::ops
