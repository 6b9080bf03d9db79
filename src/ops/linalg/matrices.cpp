#include "ops/linalg/matrices.h"

#include "ops/matmul/matmul.h"
#include "ops/pointwise/pointwise.h"

namespace rekindle::ops {

View part(const View& view, int dim, int64_t begin, int64_t end) {
  View result = view.shifted(begin * view.strides[dim]);
  result.sizes[dim] = end - begin;
  return result;
}

void subtract_product(Stream& stream, const View& out, const View& a, const View& b) {
  if (columns_of(a) > 0) matmul(stream, out, a, b, out, -1, 1);
}

Conjugate::Conjugate(Stream& stream, const View& matrices) : View(matrices) {
  if (!is_complex(dtype)) return;
  static const Expression& conjugate = expression("conj");
  View::operator=(copy_.emplace(stream, dtype, sizes));
  Pointwise(conjugate, dtype).output(*this).input(matrices).run(stream);
}

Launch matrix_launch(Stream& stream, const char* file, const char* name, const View& a) {
  if (is_integer(a.dtype) || computed_as(a.dtype) != a.dtype)
    fail(ErrorKind::unsupported, "\"", name, "\" not implemented for '", a.dtype, "'");
  Launch launch(stream, file, name);
  launch.type("T", a.dtype)
      .type("Real", real_part_of(a.dtype))
      .output("a", a)
      .indices("a_strides", a.strides);
  launch.index("batches", a.sizes[0]).index("rows", rows_of(a)).index("columns", columns_of(a));
  return launch;
}

Launch tiny_launch(Stream& stream, const char* name, const View& a, const View& info) {
  const int64_t largest = std::max(rows_of(a), columns_of(a)) <= 4 ? 4 : tiny_matrix;
  const int64_t fitting = (16 << 10) / (largest * largest * size_of(a.dtype));
  Launch launch = matrix_launch(stream, "ops/linalg/tiny.kernel", name, a);
  launch.group_size(static_cast<int>(std::min<int64_t>(fitting, 128)))
      .define("LARGEST", largest)
      .output("info", info);
  return launch;
}

}  // namespace rekindle::ops
