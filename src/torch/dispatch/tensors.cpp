#include "torch/dispatch/tensors.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>

#include "runtime/ledger.h"
#include "torch/device/allocator.h"
#include "torch/device/pinned.h"

#include "torch/device/versions.h"

namespace rekindle::adapter {
namespace {

constexpr std::pair<Dtype, c10::ScalarType> scalar_types[] {
  {Dtype::f32, at::kFloat}, {Dtype::i64, at::kLong}, {Dtype::b8, at::kBool}, {Dtype::f16, at::kHalf},
      {Dtype::bf16, at::kBFloat16}, {Dtype::f64, at::kDouble}, {Dtype::i32, at::kInt},
      {Dtype::i16, at::kShort}, {Dtype::i8, at::kChar}, {Dtype::u8, at::kByte},
      {Dtype::c32, at::kComplexHalf}, {Dtype::c64, at::kComplexFloat}, {Dtype::c128, at::kComplexDouble},
      {Dtype::e4m3, at::kFloat8_e4m3fn}, {Dtype::e5m2, at::kFloat8_e5m2},
      {Dtype::e4m3uz, at::kFloat8_e4m3fnuz}, {Dtype::e5m2uz, at::kFloat8_e5m2fnuz},
#if REKINDLE_TORCH_SINCE(2, 3)
      {Dtype::u16, at::kUInt16}, {Dtype::u32, at::kUInt32}, {Dtype::u64, at::kUInt64},
#endif
#if REKINDLE_TORCH_SINCE(2, 7)
      {Dtype::e8m0, at::kFloat8_e8m0fnu},
#endif
};

void require_gpu(c10::Device device) {
  TORCH_CHECK(device.type() == gpu_type,
              "Expected all tensors to be on the same device, but found at least two devices, gpu:",
              current_device(), " and ", device, "!");
}

template <class T>
T first_element(const Tensor& tensor) {
  return *static_cast<const T*>(tensor.const_data_ptr());
}

}  // namespace

Dtype stored_dtype_of(c10::ScalarType type) {
  for (const auto& [ours, torchs] : scalar_types) {
    if (torchs == type) return ours;
  }
  fail(ErrorKind::unsupported, "Rekindle cannot compute in ", type);
}

Dtype dtype_of(c10::ScalarType type) {
  const Dtype dtype = stored_dtype_of(type);
  if (is_float8(dtype)) fail(ErrorKind::unsupported, "Rekindle cannot compute in ", type);
  return dtype;
}

c10::ScalarType scalar_type_of(Dtype dtype) {
  for (const auto& [ours, torchs] : scalar_types) {
    if (ours == dtype) return torchs;
  }
  fail(ErrorKind::unsupported, "this torch has no ", dtype);
}

Dims per_dimension(c10::IntArrayRef values, int64_t rank) {
  if (values.size() == 1) return Dims::filled(static_cast<int>(rank), values[0]);
  TORCH_CHECK(static_cast<int64_t>(values.size()) == rank, "expected one value or ", rank,
              " values, but got ", values);
  return dims_of(values);
}

Scalar scalar_of(const at::Scalar& number) {
  if (number.isFloatingPoint()) return number.toDouble();
  if (number.isComplex()) return std::complex<double>(number.toComplexDouble());
#if REKINDLE_TORCH_SINCE(2, 3)
  if (number.type() == at::kUInt64) return Scalar::from_unsigned(number.toUInt64());
#endif
  return number.toLong();
}

Scalar host_number(const Tensor& tensor) {
  settle_pinned(tensor, -1);
  if (!tensor.is_neg()) {  // the common cases, without the dispatcher
    if (tensor.scalar_type() == at::kDouble) return first_element<double>(tensor);
    if (tensor.scalar_type() == at::kLong) return first_element<int64_t>(tensor);
  }
  return scalar_of(tensor.item());
}

Stream& stream_of(const Tensor& tensor) {
  require_gpu(tensor.device());
  return current_stream(tensor.device().index());
}

View raw_view_of(const Tensor& tensor, Dtype dtype) {
  require_gpu(tensor.device());
  const auto start = reinterpret_cast<Address>(tensor.storage().data());
  if (Ledger::several_exist() && start != 0)
    Ledger::current().depend_on(device_at(tensor.device().index()).allocator().origin_of(start));
  View view{start + tensor.storage_offset() * size_of(dtype), dtype, dims_of(tensor.sizes()),
            dims_of(tensor.strides())};
  const int64_t span = view.span();
  TORCH_CHECK(span == 0 || (tensor.storage_offset() + span) * size_of(dtype) <=
                               static_cast<int64_t>(tensor.storage().nbytes()),
              "a tensor of shape ", tensor.sizes(), " reaches past its storage of ",
              tensor.storage().nbytes(), " bytes");
  return view;
}

View view_of(const Tensor& tensor) {
  TORCH_INTERNAL_ASSERT(!tensor.is_conj() && !tensor.is_neg(),
                        "the operator must resolve conjugate and negative views");
  return raw_view_of(tensor, dtype_of(tensor));
}

View movable_view_of(const Tensor& tensor) {
  const Dtype dtype = stored_dtype_of(tensor.scalar_type());
  return is_float8(dtype) ? raw_view_of(tensor, dtype) : view_of(tensor);
}

std::optional<View> optional_view_of(const Tensor& tensor) {
  if (!tensor.defined()) return std::nullopt;
  return view_of(tensor);
}

Tensor new_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options, c10::IntArrayRef strides) {
  const c10::Device device = options.device();
  require_gpu(device);
  TORCH_CHECK(!options.pinned_memory(), "Only dense CPU tensors can be pinned");
  c10::ScalarType type = options.dtype().toScalarType();
  c10::OptionalDeviceGuard guard;
  if (device.has_index() && device.index() != current_device()) guard.reset_device(device);
  if (type == at::kDouble && may_narrow_doubles && !device_at(current_device()).capabilities().fp64)
    type = at::kFloat;
  if (type == at::kDouble || type == at::kComplexDouble)
    device_at(current_device()).require_support(dtype_of(type));
  constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
  if (strides.empty())
    return at::detail::empty_generic(sizes, gpu_allocator(), keys, type, options.memory_format_opt());
  return at::detail::empty_strided_generic(sizes, strides, gpu_allocator(), keys, type);
}

}  // namespace rekindle::adapter
