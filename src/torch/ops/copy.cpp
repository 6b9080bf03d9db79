// Copies, fills, and transfers between the host and the device.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include "ops/copy/copy.h"
#include "ops/pointwise/multi_tensor.h"
#include "ops/shape/shape.h"
#include "runtime/peer_copy.h"
#include "runtime/pinned_pool.h"
#include "torch/device/pinned.h"
#include "torch/ops/copy.generated.h"

namespace rekindle::adapter {
namespace {

// Any dtype can be moved, also those that kernels cannot compute in.
View bits_of(const Tensor& tensor) { return raw_view_of(tensor, ops::bits_of_width(tensor.element_size())); }

// Our kernels round a large number to the largest of e4m3, as the newest torch does. Earlier ones give NaN.
bool overflows_to_nan(const Tensor& to, const Tensor& from) {
  static const bool on_the_cpu = c10::Float8_e4m3fn(1e3F).isnan();
  return on_the_cpu && to.scalar_type() == at::kFloat8_e4m3fn && from.dtype() != to.dtype();
}

void copy_on_device(const Tensor& to, const Tensor& from) {
  const bool conjugates = to.is_conj() != from.is_conj(), negates = to.is_neg() != from.is_neg();
  if (to.dtype() == from.dtype() && !conjugates && !negates)
    return ops::copy(stream_of(to), bits_of(to), bits_of(from));
  const View target = raw_view_of(to, stored_dtype_of(to.scalar_type()));
  const View source = raw_view_of(from, stored_dtype_of(from.scalar_type()));
  if (overflows_to_nan(to, from)) {
    if (from.is_neg()) return copy_on_device(to, from.resolve_neg());
    constexpr double last_to_round_down = 464;
    ops::Pointwise call(REKINDLE_EXPRESSION("nan_beyond"), Dtype::f32);
    return call.output(target).input(source).scalar(last_to_round_down).run(stream_of(to));
  }
  if (!conjugates && !negates) return ops::copy(stream_of(to), target, source);
  const ops::Expression& change = ops::expression(!conjugates ? "neg" : negates ? "neg_conj" : "conj");
  ops::Pointwise(change, target.dtype).output(target).input(source).run(stream_of(to));
}

// Whether one block of bytes serves both tensors. Equal strides with gaps do not do.
bool same_bytes(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg() &&
         a.sizes() == b.sizes() &&
         ((a.is_contiguous() && b.is_contiguous()) ||
          (a.strides() == b.strides() && a.is_non_overlapping_and_dense()));
}

// A tensor elsewhere with the same bytes as a dense one.
Tensor twin_of(const Tensor& tensor, c10::Device device = at::kCPU) {
  Tensor twin = at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(device));
  twin._set_conj(tensor.is_conj());
  twin._set_neg(tensor.is_neg());
  return twin;
}

// Only pinned memory is kept alive for a transfer, so any other must be waited for.
bool must_wait(const Tensor& host, bool non_blocking) {
  return !non_blocking || !pinned_pool().holds(host.const_data_ptr());
}

bool converts_on_device(const Tensor& to, const Tensor& from) {
  if (!from.is_non_overlapping_and_dense()) return false;
  if (to.dtype() == from.dtype()) return true;
  return c10::toRealValueType(from.scalar_type()) != at::kDouble ||
         stream_of(to).device().capabilities().fp64;
}

void upload(const Tensor& to, const Tensor& from, bool non_blocking) {
  const bool is_ready = same_bytes(to, from);
  if (!is_ready && !must_wait(from, non_blocking) && converts_on_device(to, from)) {
    const Tensor staged = twin_of(from, to.device());
    upload(staged, from, non_blocking);
    return copy_on_device(to, staged);
  }
  if (!to.is_non_overlapping_and_dense() || from.numel() < to.numel()) {
    const Tensor staged = new_tensor(from.sizes(), to.options());
    upload(staged, from, non_blocking);
    return copy_on_device(to, staged);
  }
  if (!is_ready) settle_pinned(from, to.device().index());
  const Tensor source = is_ready ? from : twin_of(to).copy_(from);
  Stream& stream = stream_of(to);
  const auto bytes = static_cast<int64_t>(to.nbytes());
  if (must_wait(source, non_blocking))
    return stream.upload(bits_of(to).address, source.const_data_ptr(), bytes);
  stream.start_upload(bits_of(to).address, source.const_data_ptr(), bytes);
  pinned_pool().record_use(source.const_data_ptr(), stream);
}

void download(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Tensor source = from.is_non_overlapping_and_dense() ? from : from.contiguous();
  const Tensor target = same_bytes(to, source) ? to : twin_of(source);
  Stream& stream = stream_of(source);
  const auto bytes = static_cast<int64_t>(source.nbytes());
  if (must_wait(target, non_blocking)) {
    stream.download(target.mutable_data_ptr(), bits_of(source).address, bytes);
  } else {
    stream.start_download(target.mutable_data_ptr(), bits_of(source).address, bytes);
    pinned_pool().record_use(target.const_data_ptr(), stream);
  }
  if (!target.is_same(to)) to.copy_(target);
}

void copy_across(const Tensor& to, const Tensor& from) {
  const Tensor source = from.is_non_overlapping_and_dense() ? from : from.contiguous();
  const Tensor target = same_bytes(to, source) ? to : twin_of(source, to.device());
  copy_between(stream_of(target), bits_of(target).address, stream_of(source), bits_of(source).address,
               static_cast<int64_t>(source.nbytes()));
  if (!target.is_same(to)) copy_on_device(to, target);
}

OPERATOR(copy_) {
  if (self.is_same(src)) return self;
  TORCH_CHECK_NOT_IMPLEMENTED(!src.is_meta(), "Cannot copy out of meta tensor; no data!");
  TORCH_CHECK(!self._is_zerotensor(),
              "ZeroTensors are immutable. Please materialize the tensor using `.clone()`, if you want a "
              "mutable zero tensor.");
  TORCH_CHECK(at::is_expandable_to(src.sizes(), self.sizes()), "copy_: a tensor of shape ", src.sizes(),
              " cannot be broadcast to the shape ", self.sizes());
  if (self.is_meta() || self.numel() == 0) return self;
  if (src._is_zerotensor()) return self.zero_();
  if (src.is_complex() && !self.is_complex() && self.scalar_type() != at::kBool) {
    TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
  }
  if (self.is_alias_of(src) && self.storage_offset() == src.storage_offset() &&
      self.strides() == src.strides() && self.sizes() == src.sizes() && self.dtype() == src.dtype() &&
      self.is_conj() == src.is_conj() && self.is_neg() == src.is_neg()) {
    return self;
  }
  at::assert_no_internal_overlap(self);
  at::assert_no_partial_overlap(self, src);
  if (self.device() == src.device()) {
    copy_on_device(self, src);
  } else if (self.is_cpu()) {
    download(self, src, non_blocking);
  } else if (self.device().type() == src.device().type()) {
    copy_across(self, src);
  } else {
    upload(self, src.cpu(), non_blocking);
  }
  return self;
}

// The CPU fallback returns its results through these two.
OPERATOR(_copy_from) { return dst.copy_(self, non_blocking); }
OPERATOR(_copy_from_and_resize) { return dst.resize_(self.sizes()).copy_(self); }

OPERATOR(_local_scalar_dense) {
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  const Tensor host = at::empty({}, self.options().device(at::kCPU));
  stream_of(self).download(host.mutable_data_ptr(), bits_of(self).address, self.element_size());
  return host.item();
}

// The CPU lets a lone element of a type narrower than float overflow, and torch.where makes its numbers that
// way.
OPERATOR(fill__Scalar) {
  if (c10::isFloat8Type(self.scalar_type())) {
#if REKINDLE_TORCH_SINCE(2, 7)
    const Tensor encoded =
        at::empty({self.numel() == 1 ? 1 : 2}, self.options().device(at::kCPU)).fill_(value)[0];
#else
    const Tensor encoded = at::empty({}, at::kFloat).fill_(value).to(self.scalar_type());
#endif
    ops::fill(stream_of(self), bits_of(self), encoded.view(at::kByte).item<int64_t>());
    return self;
  }
  const c10::ScalarType type = self.scalar_type();
  const bool may_overflow = self.numel() == 1 && c10::isReducedFloatingType(type) && !value.isComplex();
  ops::fill(stream_of(self), view_of(self), scalar_of(may_overflow ? value : held_by(type, value)));
  return self;
}

OPERATOR(fill__Tensor) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ",
              value.dim(), " dimensions.");
  if (value.is_cpu()) settle_pinned(value, self.device().index());
  if (value.device() != self.device()) return self.fill_(value.to(self.scalar_type()).item());
  copy_on_device(self, self.is_alias_of(value) ? value.clone() : value);
  return self;
}

OPERATOR(zero_) {
  ops::fill(stream_of(self), bits_of(self), 0);
  return self;
}

OPERATOR(narrow_copy_out) { return deliver(self.narrow(dim, start, length), out); }

STRUCTURED(cat) {
  for (const Tensor& part : tensors) {
    TORCH_CHECK(part.numel() == 0 || part.device() == out.device(),
                "Expected all tensors to be on the same device, but cat got ", out.device(), " and ",
                part.device());
  }
  std::vector<View> plain;
  bool are_all_plain = true;
  for (const Tensor& part : tensors) {
    are_all_plain = are_all_plain && part.dtype() == out.dtype() && !part.is_conj() && !part.is_neg();
    if (part.numel() > 0) plain.push_back(bits_of(part));
  }
  if (are_all_plain && ops::join_small_parts(stream_of(out), bits_of(out), plain, static_cast<int>(dim)))
    return;
  constexpr size_t many = 8;  // fewer parts do not repay the compile of another kernel
  std::optional<ops::MultiTensor> blocks;
  int64_t start = 0;
  for (const Tensor& part : tensors) {
    if (part.numel() == 0) continue;
    const Tensor place = out.narrow(dim, start, part.size(dim));
    start += part.size(dim);
    if (tensors.size() < many || !same_bytes(place, part)) {
      copy_on_device(place, part);
      continue;
    }
    const View target = bits_of(place);
    if (!blocks) {
      blocks.emplace(stream_of(out), ops::expression("identity"), target.dtype,
                     ops::MultiTensor::Number::first_scalar);
    }
    blocks->add({part.numel(), target.address, {bits_of(part).address}});
  }
  if (blocks) blocks->flush();
}

}  // namespace
}  // namespace rekindle::adapter
