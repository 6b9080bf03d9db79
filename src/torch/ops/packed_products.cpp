// Torch's own products with int8 and int4 weights, which torchao calls.
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>

#include "ops/packed/packed.h"
#include "torch/ops/packed_products.generated.h"

namespace rekindle::adapter {
namespace {

Tensor times_packed(const Tensor& input, const ops::PackedMatrix& weights) {
  const Dims shape = ops::packed_linear_shape(view_of(input), weights, std::nullopt, false);
  Tensor out = new_tensor(sizes_of(shape), input.options());
  ops::packed_linear(stream_of(input), view_of(out), view_of(input), weights, std::nullopt, false);
  return out;
}

#ifdef REKINDLE_OPERATOR__weight_int8pack_mm
OPERATOR(_weight_int8pack_mm) {
  TORCH_CHECK(
      self.is_floating_point() && mat2.scalar_type() == at::kChar && mat2.dim() == 2 &&
          scales.sizes() == mat2.sizes().slice(0, 1),
      "_weight_int8pack_mm: expected a floating input, an int8 matrix, and a scale for each of its rows");
  const Tensor codes = mat2.contiguous();
  const ops::PackedFormat& format = ops::packed_format("INT8");
  const int64_t rows = mat2.size(0), columns = mat2.size(1);
  if (scales.scalar_type() == at::kDouble)
    return times_packed(self, {format, rows, columns, view_of(codes)}).mul_(scales);
  return times_packed(self,
                      {format, rows, columns, view_of(codes), {view_of(scales).unsqueezed(1)}, columns});
}
#endif

// The layout is torch.cuda's, so that a checkpoint from there has the same weights here.
OPERATOR(_convert_weight_to_int4pack) {
  const bool has_pairs = self.scalar_type() == at::kByte;  // before torch 2.5, an int32 holds each code
  TORCH_CHECK(self.dim() == 2 && (has_pairs || self.scalar_type() == at::kInt),
              "_convert_weight_to_int4pack: expected a uint8 matrix");
  TORCH_CHECK(innerKTiles == 2 || innerKTiles == 4 || innerKTiles == 8,
              "_convert_weight_to_int4pack: innerKTiles must be 2, 4 or 8, not ", innerKTiles);
  Tensor codes = has_pairs ? at::stack({self.bitwise_right_shift(4), self.bitwise_and(15)}, 2).flatten(1)
                           : self.to(at::kByte);
  const int64_t tiles = ceil_div(codes.size(0), 8), blocks = ceil_div(codes.size(1), 16 * innerKTiles);
  codes = at::constant_pad_nd(codes,
                              {0, blocks * 16 * innerKTiles - codes.size(1), 0, tiles * 8 - codes.size(0)});
  // Of 32 weights, each of four threads gets every fourth pair. Its word has the pairs' firsts, then their
  // seconds.
  codes = codes.reshape({tiles, 8, blocks, innerKTiles / 2, 4, 4, 2}).permute({0, 2, 1, 5, 3, 6, 4});
  const Tensor bytes = codes.slice(6, 0, 4, 2).add(codes.slice(6, 1, 4, 2), 16).contiguous();
  return bytes.view({tiles, blocks, 32, innerKTiles * 2}).view(at::kInt);
}

OPERATOR(_weight_int4pack_mm) {
  TORCH_CHECK(
      mat2.scalar_type() == at::kInt && mat2.dim() == 4 && mat2.size(2) == 32 && qScaleAndZeros.dim() == 3 &&
          qScaleAndZeros.size(2) == 2,
      "_weight_int4pack_mm: expected weights from _convert_weight_to_int4pack, and for each group and "
      "row a scale and a zero");
  const int64_t tiles = 2 * mat2.size(3);
  const Tensor codes = mat2.contiguous();
  const View both = view_of(qScaleAndZeros).transposed(0, 1);
  return times_packed(self, {ops::packed_format(concat("INT4_TILED", tiles)),
                             8 * mat2.size(0),
                             16 * tiles * mat2.size(1),
                             view_of(codes),
                             {both.selected(2, 0), both.selected(2, 1)},
                             qGroupSize});
}

}  // namespace
}  // namespace rekindle::adapter
