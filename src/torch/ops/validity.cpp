// Operators that check or mend values on the device.
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/view_as_real.h>

#include <map>
#include <mutex>

#include "torch/ops/validity.generated.h"

namespace rekindle::adapter {
namespace {

using Replacement = std::optional<double>;

UPSTREAM("nan_to_num.out");
STUB(nan_to_num_stub,
     [](at::TensorIteratorBase& iterator, Replacement nan, Replacement positive, Replacement negative) {
       const auto parts = [](const Tensor& tensor) {
         return view_of(tensor.is_complex() ? at::view_as_real(tensor) : tensor);
       };
       const View out = parts(iterator.tensor(0));
       const double largest = largest_value(c10::toRealValueType(iterator.dtype()));
       ops::Pointwise call(REKINDLE_EXPRESSION("nan_to_num"), out.dtype);
       call.output(out).input(parts(iterator.tensor(1))).scalar(nan.value_or(0));
       call.scalar(positive.value_or(largest))
           .scalar(negative.value_or(-largest))
           .run(stream_of(iterator.tensor(0)));
     });

// Sites are never freed, so each message gets only one.
const FaultSite& site_for(const std::string& message) {
  static std::mutex mutex;
  static auto& sites = *new std::map<std::string, FaultSite>;
  const std::lock_guard lock(mutex);
  return sites.try_emplace(message, ErrorKind::runtime, message).first->second;
}

OPERATOR(_assert_async_msg) {
  TORCH_CHECK(self.numel() != 0, "Boolean value of Tensor with no values is ambiguous");
  TORCH_CHECK(self.numel() == 1, "Boolean value of Tensor with more than one value is ambiguous");
  ops::Expression check = ops::for_all("assert", "if (a == 0) REPORT_FAULT(0, 0)");
  check.fault = &site_for(assert_msg.empty() ? "Assertion is failed" : std::string(assert_msg));
  const Tensor unused = new_tensor(self.sizes(), self.options().dtype(at::kBool));
  ops::Pointwise(check, Dtype::b8).output(view_of(unused)).input(view_of(self)).run(stream_of(self));
}

OPERATOR(_assert_async) {
  kernel__assert_async_msg(self, "Expected Tensor with single nonzero value, but got zero");
}

}  // namespace
}  // namespace rekindle::adapter
