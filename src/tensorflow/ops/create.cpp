#include <cmath>

#include "ops/copy/copy.h"
#include "ops/index/nonzero.h"
#include "runtime/scratch.h"
#include "tensorflow/registry.h"
#include "tensorflow/shapes.h"

namespace rekindle::tf {
namespace {

void fill(Call& call) {
  const View value = call.input(1);
  require(value.count() == 1, "the value must be a scalar, but has the shape ", value.sizes);
  call.copy(call.output(0, call.vector(0)), reshaped(value, {}));
}

Compute filled_like(int value) {
  return [=](Call& call) { ops::fill(call.stream, call.output_over({0}, 0, call.input(0).sizes), value); };
}

int64_t count_steps(Dtype dtype, const Scalar& start, const Scalar& limit, const Scalar& step) {
  // A double cannot tell large integers apart.
  const __int128_t span = __int128_t{limit.integer()} - start.integer();
  const bool goes_astray = is_integer(dtype) ? span != 0 && (span < 0) != (step.integer() < 0)
                           : step.real() > 0 ? !(start.real() <= limit.real())
                                             : !(start.real() >= limit.real());
  require(!step.is_zero() && !goes_astray, "a range from ", start.real(), " cannot reach ", limit.real(),
          " in steps of ", step.real());
  double steps = (limit.real() - start.real()) / step.real();
  // The count is rounded as on the CPU, or 0.3 / 0.1 would give another.
  if (dtype == Dtype::f32)
    steps = static_cast<float>(limit.real() - start.real()) / static_cast<float>(step.real());
  require(steps < 0x1p62, "a range of ", steps, " elements is too long");
  if (is_integer(dtype)) {
    const auto distance = static_cast<uint64_t>(span < 0 ? -span : span);
    const uint64_t stride = step.integer() < 0 ? 0 - static_cast<uint64_t>(step.integer()) : step.integer();
    return distance / stride + (distance % stride != 0);
  }
  return static_cast<int64_t>(std::ceil(steps));
}

void range(Call& call) {
  const Scalar start = call.number(0), step = call.number(2);
  const View out = call.output(0, {count_steps(call.input(0).dtype, start, call.number(1), step)});
  pointwise("arange", out.dtype).output(out).scalar(start).scalar(step).run(call.stream);
}

void one_hot(Call& call) {
  const View indices = call.input(0), on = call.input(2, 0), off = call.input(3, 0);
  const int dim = wrapped_axis(call.attributes.integer("axis"), indices.rank() + 1);
  Dims shape = indices.sizes;
  shape.insert(dim, call.integer(1));
  const View out = call.output(0, shape);
  if (out.count() == 0) return;
  const Scratch classes(call.stream, Dtype::i64, joined({shape[dim]}, Dims::filled(indices.rank() - dim, 1)));
  const Scratch is_on(call.stream, Dtype::b8, shape);
  pointwise("arange", Dtype::i64).output(classes).scalar(0).scalar(1).run(call.stream);
  pointwise("eq", Dtype::i64).output(is_on).input(indices.unsqueezed(dim)).input(classes).run(call.stream);
  pointwise("where", out.dtype).output(out).input(is_on).input(on).input(off).run(call.stream);
}

void true_elements(Call& call) {
  const View mask = call.input(0);
  const ops::TrueElements elements(call.stream, mask);
  const View out = call.output(0, {elements.count(), mask.rank()});
  if (out.count() > 0) elements.write_coordinates(out);
}

const KernelTable table{
    {"Fill", fill, storable, "dims", "value output"},
    {"ZerosLike", filled_like(0), storable},
    {"OnesLike", filled_like(1), storable},
    Kernel{"Range", range, wide_floats | int64, "start limit delta"}.typed_by("Tidx"),
    {"OneHot", one_hot, numbers | int32 | booleans, "depth"},
    {"Where", true_elements, booleans},
};

}  // namespace
}  // namespace rekindle::tf
