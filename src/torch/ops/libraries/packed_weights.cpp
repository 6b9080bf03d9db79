// The operators on packed weights, which python/rekindle/_quantized gives to the libraries that have them.
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "ops/packed/packed.h"
#include "torch/device/versions.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

using Maybe = const std::optional<Tensor>&;

ops::PackedMatrix packed_matrix(const Tensor& data, at::TensorList scales, std::string_view format,
                                int64_t rows, int64_t columns, int64_t group) {
  TORCH_CHECK(scales.size() <= 4, "packed weights have at most four tensors of scales");
  ops::PackedMatrix::Scales views;
  for (const Tensor& tensor : scales) views.push_back(view_of(tensor));
  return {ops::packed_format(format), rows, columns, movable_view_of(data), views, group};
}

Tensor packed_linear_result(const Tensor& input, Maybe /*bias*/, bool transposed, const Tensor& /*data*/,
                            at::TensorList /*scales*/, TextArgument /*format*/, int64_t rows, int64_t columns,
                            int64_t /*group*/) {
  TORCH_CHECK(input.dim() > 0, "packed weights cannot multiply a single number");
  std::vector<c10::SymInt> shape = input.sym_sizes().vec();
  shape.back() = transposed ? columns : rows;
  return at::empty_symint(shape, input.options());
}

Tensor packed_linear(const Tensor& input, Maybe bias, bool transposed, const Tensor& data,
                     at::TensorList scales, TextArgument format, int64_t rows, int64_t columns,
                     int64_t group) {
  TORCH_CHECK(input.dim() > 0, "packed weights cannot multiply a single number");
  const Tensor bytes = data.contiguous(), dense = input.dim() == 2 ? input : input.contiguous();
  const auto weights = packed_matrix(bytes, scales, {format.data(), format.size()}, rows, columns, group);
  Dims shape = dims_of(input.sizes().slice(0, input.dim() - 1));
  View matrix = view_of(dense);
  if (input.dim() != 2)
    matrix = View::contiguous(matrix.address, matrix.dtype, {product(shape), input.size(-1)});
  const std::optional<View> addend = optional_view_of(bias);
  const Dims sizes = ops::packed_linear_shape(matrix, weights, addend, transposed);
  shape.push_back(sizes[1]);
  Tensor out = new_tensor(sizes_of(shape), input.options());
  ops::packed_linear(stream_of(input), View::contiguous(view_of(out).address, matrix.dtype, sizes), matrix,
                     weights, addend, transposed);
  return out;
}

Tensor unpack_result(Maybe indices, c10::ScalarType dtype, const Tensor& data, at::TensorList /*scales*/,
                     TextArgument /*format*/, int64_t rows, int64_t columns, int64_t /*group*/) {
  const c10::SymInt count = indices && indices->defined() ? indices->sym_numel() : rows;
  return at::empty_symint({count, columns}, data.options().dtype(dtype));
}

Tensor unpack(Maybe indices, c10::ScalarType dtype, const Tensor& data, at::TensorList scales,
              TextArgument format, int64_t rows, int64_t columns, int64_t group) {
  const Tensor bytes = data.contiguous();
  const auto weights = packed_matrix(bytes, scales, {format.data(), format.size()}, rows, columns, group);
  const std::optional<View> chosen = optional_view_of(indices);
  const Dims shape = ops::unpacked_shape(dtype_of(dtype), weights, chosen);
  Tensor out = new_tensor(sizes_of(shape), data.options().dtype(dtype));
  ops::unpack(stream_of(data), view_of(out), weights, chosen);
  return out;
}

#define REKINDLE_PACKED_MATRIX "Tensor data, Tensor[] scales, str format, int rows, int columns, int group"

TORCH_LIBRARY_FRAGMENT(rekindle, m) {
  m.def("packed_linear(Tensor input, Tensor? bias, bool transposed, " REKINDLE_PACKED_MATRIX ") -> Tensor");
  m.def("unpack(Tensor? indices, ScalarType dtype, " REKINDLE_PACKED_MATRIX ") -> Tensor");
  m.impl("packed_linear", torch::dispatch(c10::DispatchKey::PrivateUse1, TORCH_FN(packed_linear)));
  m.impl("packed_linear", torch::dispatch(c10::DispatchKey::Meta, TORCH_FN(packed_linear_result)));
  m.impl("unpack", torch::dispatch(c10::DispatchKey::PrivateUse1, TORCH_FN(unpack)));
  m.impl("unpack", torch::dispatch(c10::DispatchKey::Meta, TORCH_FN(unpack_result)));
}

}  // namespace
}  // namespace rekindle::adapter
