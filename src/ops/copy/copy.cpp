#include "ops/copy/copy.h"

#include "ops/pointwise/pointwise.h"

namespace rekindle::ops {
namespace {

const Expression& identity() {
  static const Expression& found = expression("identity");
  return found;
}

}  // namespace

Dtype bits_of_width(int64_t bytes) {
  constexpr std::array<Dtype, 5> by_width{Dtype::u8, Dtype::i16, Dtype::i32, Dtype::i64, Dtype::c128};
  return by_width.at(ceil_log2(bytes));
}

View as_bits(View view) {
  view.dtype = bits_of_width(size_of(view.dtype));
  return view;
}

void copy(Stream& stream, const View& to, const View& from) {
  if (to.dtype != from.dtype) return Pointwise(identity(), to.dtype).output(to).input(from).run(stream);
  const View target = as_bits(to);
  Pointwise(identity(), target.dtype).output(target).input(as_bits(from)).run(stream);
}

void fill(Stream& stream, const View& to, const Scalar& value) {
  Pointwise(identity(), to.dtype).output(to).input(value).run(stream);
}

}  // namespace rekindle::ops
