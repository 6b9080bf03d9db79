// Fourier transforms. A signal's last axis holds its real part, and perhaps its imaginary part.
#include "onnx/mapping.h"

namespace rekindle::onnx {
namespace {

Dtype complex_of(Dtype real) { return real == Dtype::f64 ? Dtype::c128 : Dtype::c64; }

Tensor numbers_of(const Tensor& signal) {
  const Tensor wide = widened(signal);
  if (holds(signal.size(-1) == 1)) return select(wide, -1, 0);
  return add({"reinterpret", {wide}, {}, complex_of(wide.dtype()), wide.sizes(0, wide.rank() - 1)});
}

Tensor signal_of(const Tensor& numbers, Dtype dtype) {
  const Shape shape = joined(numbers.shape(), {is_complex(numbers.dtype()) ? 2 : 1});
  return cast(add({"reinterpret", {numbers}, {}, real_part_of(numbers.dtype()), shape}), dtype);
}

// Cut short, or filled with zeros.
Tensor with_length(const Tensor& signal, int axis, const Number& length) {
  Numbers after(signal.rank(), 0);
  after[axis] = length - signal.size(axis);
  return pad(signal, Numbers(signal.rank(), 0), after);
}

Tensor transform(const Tensor& signal, int axis, const Number& length, bool inverse, bool one_sided) {
  const bool gives_reals = inverse && one_sided;
  const Tensor input = numbers_of(with_length(signal, axis, gives_reals ? length / 2 + 1 : length));
  const Dtype real = real_part_of(input.dtype());
  Shape shape = input.shape();
  shape[axis] = length;
  Tensor result = add({"fourier",
                       {input},
                       {{"dim", axis}, {"inverse", inverse ? 1 : 0}, {"damping", inverse ? 1 : 0}},
                       gives_reals ? real : complex_of(real),
                       shape});
  if (one_sided && !inverse) result = slice(result, axis, 0, length / 2 + 1);
  return signal_of(result, signal.dtype());
}

Results whole_transform(const Call& call) {
  const int axis =
      call[0].axis(call[2] ? fixed(read_one(call[2])) : call->integer("axis", call->version < 20 ? 1 : -2));
  const bool inverse = call->flag("inverse"), one_sided = call->flag("onesided");
  const Number size = call[0].size(axis);
  return transform(call[0], axis,
                   call[1]                ? read_one(call[1])
                   : inverse && one_sided ? 2 * (size - 1)
                                          : size,
                   inverse, one_sided);
}

Results short_time_transform(const Call& call) {
  const Tensor signal = call[0].rank() == 2 ? unsqueeze(call[0], 2) : call[0];
  const Number length = call[3] ? read_one(call[3]) : call[2].size(0);
  const Tensor frames =
      add({"unfold", {signal}, {{"dim", 1}, {"size", length}, {"step", read_one(call[1])}}});
  return transform(transpose(times(frames, call[2])), 2, length, false, call->integer("onesided", 1) != 0);
}

const MappingTable signals{
    {"DFT", "axis inverse onesided", whole_transform},
    {"STFT", "onesided", short_time_transform},
};

}  // namespace
}  // namespace rekindle::onnx
