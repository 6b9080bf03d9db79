#include "torch/tensors.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>

#include "runtime/ledger.h"
#include "torch/allocator.h"
#include "torch/pinned.h"

#include "torch/versions.h"

namespace rekindle::adapter {
namespace {

// In the order of Dtype.
constexpr std::array<c10::ScalarType, dtype_traits.size()> scalar_types{
    at::kBool,   at::kByte,        at::kChar,         uint16_type,       at::kShort,    uint32_type,
    at::kInt,    uint64_type,      at::kLong,         at::kHalf,         at::kBFloat16, at::kFloat,
    at::kDouble, at::kComplexHalf, at::kComplexFloat, at::kComplexDouble};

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

Dtype dtype_of(c10::ScalarType type) {
  const auto* found = std::find(scalar_types.begin(), scalar_types.end(), type);
  if (found == scalar_types.end()) fail(ErrorKind::unsupported, "Rekindle cannot compute in ", type);
  return static_cast<Dtype>(found - scalar_types.begin());
}

c10::ScalarType scalar_type_of(Dtype dtype) { return scalar_types[static_cast<size_t>(dtype)]; }

Dims per_dimension(c10::IntArrayRef values, int64_t rank) {
  if (values.size() == 1) return Dims::filled(static_cast<int>(rank), values[0]);
  TORCH_CHECK(static_cast<int64_t>(values.size()) == rank, "expected one value or ", rank,
              " values, but got ", values);
  return dims_of(values);
}

Scalar scalar_of(const at::Scalar& number) {
  if (number.isFloatingPoint()) return number.toDouble();
  if (number.isComplex()) return std::complex<double>(number.toComplexDouble());
#if REKINDLE_TORCH_SINCE(2, 7)
  if (number.type() == uint64_type) return Scalar::from_unsigned(number.toUInt64());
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

std::optional<View> optional_view_of(const Tensor& tensor) {
  if (!tensor.defined()) return std::nullopt;
  return view_of(tensor);
}

Tensor new_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options, c10::IntArrayRef strides) {
  const c10::Device device = options.device();
  require_gpu(device);
  TORCH_CHECK(!options.pinned_memory(), "Only dense CPU tensors can be pinned");
  const c10::ScalarType type = options.dtype().toScalarType();
  c10::OptionalDeviceGuard guard;
  if (device.has_index() && device.index() != current_device()) guard.reset_device(device);
  if (type == at::kDouble || type == at::kComplexDouble)
    device_at(current_device()).require_support(dtype_of(type));
  constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
  if (strides.empty())
    return at::detail::empty_generic(sizes, gpu_allocator(), keys, type, options.memory_format_opt());
  return at::detail::empty_strided_generic(sizes, strides, gpu_allocator(), keys, type);
}

}  // namespace rekindle::adapter
