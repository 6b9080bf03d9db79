#include "model/tensor_type.h"

#include "model/limits.h"

namespace rekindle::model {

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.dtype << ' ' << type.sizes;
}

Dtype dtype_named(std::string_view name) {
  for (const Dtype dtype : model_dtypes) {
    if (name == traits(dtype).name) return dtype;
  }
  fail(ErrorKind::runtime, "a model cannot hold the dtype '", name, "'");
}

Dtype inner_dtype_named(std::string_view name) {
  for (const Dtype dtype : {Dtype::c64, Dtype::c128}) {
    if (name == traits(dtype).name) return dtype;
  }
  return dtype_named(name);
}

void check_shape(const Dims& sizes, int64_t least) {
  require(sizes.size() <= limits::rank, "the shape ", sizes, " has more than ", limits::rank, " dimensions");
  int64_t count = 1;
  for (const int64_t size : sizes) {
    require(size >= least, "the shape ", sizes, " has a size below ", least);
    require(size <= limits::elements / count, "the shape ", sizes, " has more than ", limits::elements,
            " elements");
    count *= std::max<int64_t>(size, 1);
  }
}

}  // namespace rekindle::model
