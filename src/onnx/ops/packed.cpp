// MatMulNBits. Each step on the weights gives no more bytes than it takes, so that folding does it once.
#include "onnx/mapping.h"
#include "onnx/ops/integer_products.h"

namespace rekindle::onnx {
namespace {

// The fields of each byte, the lowest first, as bytes.
Tensor fields_of(const Tensor& bytes, int64_t bits) {
  Tensors fields;
  for (int64_t shift = 0; shift < 8; shift += bits)
    fields.push_back(pointwise("bitwise_and", {pointwise("shift_right", {bytes, shift}), (1 << bits) - 1}));
  return merge_axes(stack(fields, -1), bytes.rank() - 1, bytes.rank() + 1);
}

Results multiply_packed(const Call& call) {
  const int64_t bits = call->integer("bits", 4), block = call->integer("block_size"),
                rows = call->integer("N"), depth = call->integer("K"), blocks = (depth + block - 1) / block,
                middle = 1 << (bits - 1);
  const Tensor x = pad(call[0], {0}, {blocks * block - depth}), scales = reshape(call[2], {rows, blocks});
  const Tensor bytes = reshape(call[1], {rows, blocks * block * bits / 8});
  Tensor offsets;  // what the zero point adds to a weight whose code counts from the middle
  if (call[3]) {
    const Tensor given = reshape(call[3], {rows, call[3].count() / rows});
    const Tensor zeros = is_floating(given.dtype()) ? given : slice(fields_of(given, bits), 1, 0, blocks);
    offsets = pointwise("addcmul", {pointwise("mul", {scales, middle}, {}, scales.dtype()), zeros, scales},
                        {-1}, scales.dtype());
  }
  if (block < 32 || bits < 4) {  // no packed format has these
    const Tensor codes = cast(reshape(fields_of(bytes, bits), {rows, blocks, block}), x.dtype());
    const Tensor weights =
        plus((codes - middle) * unsqueeze(scales, 2), offsets ? unsqueeze(offsets, 2) : offsets);
    return plus(matmul(x, transpose(merge_axes(weights, 1, 3))), call[5]);
  }
  // Our format has the high half of a byte first.
  const Tensor data = bits == 8 ? signed_bytes(bytes)
                                : pointwise("bitwise_or", {pointwise("shift_left", {bytes, 4}),
                                                           pointwise("shift_right", {bytes, 4})});
  Tensors operands{x, call[5], data, scales};
  if (offsets) operands.push_back(offsets);
  return add({"packed_linear",
              operands,
              {{"format", bits == 8 ? "INT8" : "INT4"},
               {"rows", rows},
               {"columns", blocks * block},
               {"group", block}}});
}

const char* objection_to_packed(const Node& node) {
  if (node.has_input(4) || node.flag("weight_prepacked")) return "reordered weights";
  return 8 % std::max<int64_t>(node.integer("bits", 4), 1) != 0 ? "its bits" : nullptr;
}

// The accuracy's level is the least that is asked for.
const MappingTable packed{
    {"com.microsoft.MatMulNBits", "K N bits block_size accuracy_level weight_prepacked", multiply_packed,
     objection_to_packed, 6},
};

}  // namespace
}  // namespace rekindle::onnx
