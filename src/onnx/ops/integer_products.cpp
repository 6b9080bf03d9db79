#include "onnx/ops/integer_products.h"

#include "onnx/ops/windows.h"

namespace rekindle::onnx {
namespace {

// The zero point of `signed_bytes(bytes)`, or absent if that is known to be zero.
Tensor shifted_zero(const Tensor& bytes, const Tensor& zero) {
  const int shift = bytes.dtype() == Dtype::u8 ? 128 : 0;
  const Tensor shifted = cast(zero ? zero : 0, Dtype::i32) - shift;
  const std::optional<Numbers>& known = (zero ? zero : shifted).state().elements;
  const auto is_none = [&](const Number& element) { return element.is_always(zero ? shift : 0); };
  return known && std::all_of(known->begin(), known->end(), is_none) ? Tensor() : shifted;
}

}  // namespace

Tensor signed_bytes(const Tensor& bytes) {
  return bytes.dtype() == Dtype::i8 ? bytes : cast(pointwise("bitwise_xor", {bytes, 128}), Dtype::i8);
}

// The zero points enter through the sums of rows and columns, so the product itself is one of int8.
Tensor integer_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  if (b.rank() == 1) return select(integer_product(a, a_zero, unsqueeze(b, 1), b_zero), -1, 0);
  if (a.rank() == 1) return select(integer_product(unsqueeze(a, 0), a_zero, b, b_zero), -2, 0);
  const Tensor left = signed_bytes(a), right = signed_bytes(b), right_zero = shifted_zero(b, b_zero);
  Tensor left_zero = shifted_zero(a, a_zero), sums = matmul(left, right);
  if (left_zero && left_zero.rank() == 1) left_zero = unsqueeze(left_zero, 1);
  if (left_zero) sums = sums - left_zero * reduce("sum", right, {-2}, true, Dtype::i32);
  if (!right_zero) return sums;
  const Tensor rows = reduce("sum", left, {-1}, true, Dtype::i32);
  return sums - right_zero * (left_zero ? rows - left_zero * a.size(-1) : rows);
}

// A product with the image's windows, since float32 would round the sums.
Tensor integer_convolution(const Node& node, const Tensor& image, const Tensor& image_zero,
                           const Tensor& weight, const Tensor& weight_zero) {
  const Windows windows(node, image, fixed(weight.sizes(2, weight.rank())));
  const int rank = windows.rank();
  const int64_t groups = node.integer("group", 1);
  const Tensor zero = image_zero ? reshape(image_zero, {}) : cast(0, image.dtype());
  // Bytes wrap around, so the padding becomes the zero point.
  const Tensor patches = windows.unfolded(pad(image - zero, windows.before, windows.after) + zero);
  const Shape places = patches.sizes(2, rank + 2);
  Integers order = axes_between(0, 2 * rank + 2);
  std::rotate(order.begin() + 2, order.begin() + rank + 2, order.end());
  const Number depth = product(weight.sizes(1, weight.rank())), filters = weight.size(0) / groups;
  const bool is_per_filter = weight_zero && !weight_zero.count().is_always(1);
  const Tensor sums = integer_product(
      reshape(weight, {groups, filters, depth}),
      is_per_filter ? reshape(weight_zero, {groups, filters, 1}) : weight_zero,
      reshape(permute(patches, order), {image.size(0), groups, depth, product(places)}), zero);
  return reshape(sums, joined({image.size(0), weight.size(0)}, places));
}

}  // namespace rekindle::onnx
