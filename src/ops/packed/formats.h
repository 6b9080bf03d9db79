// The ways in which weights are packed. A format is a row here, and a decoder in formats.kernel.
#pragma once

#include <string_view>

#include "runtime/dtype.h"

namespace rekindle::ops {

// The tensors that scale what the blocks hold.
enum class Scaling {
  none,
  // A scale for each group of weights, counted through all rows. If they are nested, a scale is
  // levels[code] * outer + offset, and the tensors are the codes, the 256 levels, an outer scale for each 256
  // codes, and the one offset.
  flat,
  // Perhaps scales, and then perhaps offsets, each with a row for each row and a column for each group.
  by_row,
};

struct PackedFormat {
  const char* name;
  const char* decoder;
  int block_size, block_bytes;
  bool has_whole_blocks = true;  // in each row
  int level_count = 0;           // of the table that the decoder reads
  const char* level = nullptr;   // the table's entry `code`
  Dtype level_dtype = Dtype::f32;
  Scaling scaling = Scaling::none;
  int interleaved_rows = 1;  // so many rows take turns, block by block
};

namespace packed_formats {

constexpr PackedFormat nibbles(const char* name, const char* level, Scaling scaling) {
  return {.name = name,
          .decoder = "decode_nibbles",
          .block_size = 32,
          .block_bytes = 16,
          .has_whole_blocks = false,
          .level_count = 16,
          .level = level,
          .scaling = scaling};
}

constexpr PackedFormat float8(const char* name, Dtype dtype) {
  return {.name = name,
          .decoder = "decode_bytes",
          .block_size = 32,
          .block_bytes = 32,
          .has_whole_blocks = false,
          .level_count = 256,
          .level = "UNPACK(LEVEL_dtype, (uchar)code)",
          .level_dtype = dtype,
          .scaling = Scaling::by_row};
}

// As torch.cuda's _convert_weight_to_int4pack leaves them, with this many inner tiles.
constexpr PackedFormat tiled_int4(const char* name, int tiles) {
  return {.name = name,
          .decoder = "decode_tiled",
          .block_size = 16 * tiles,
          .block_bytes = 8 * tiles,
          .level_count = 16,
          .level = "(code - 8)",
          .scaling = Scaling::by_row,
          .interleaved_rows = 8};
}

// clang-format off
inline constexpr PackedFormat table[]{
    {.name = "Q4_0", .decoder = "decode_q4_0", .block_size = 32, .block_bytes = 18},
    {.name = "Q4_1", .decoder = "decode_q4_1", .block_size = 32, .block_bytes = 20},
    {.name = "Q5_0", .decoder = "decode_q5_0", .block_size = 32, .block_bytes = 22},
    {.name = "Q5_1", .decoder = "decode_q5_1", .block_size = 32, .block_bytes = 24},
    {.name = "Q8_0", .decoder = "decode_q8_0", .block_size = 32, .block_bytes = 34},
    {.name = "Q2_K", .decoder = "decode_q2_k", .block_size = 256, .block_bytes = 84},
    {.name = "Q3_K", .decoder = "decode_q3_k", .block_size = 256, .block_bytes = 110},
    {.name = "Q4_K", .decoder = "decode_q4_k", .block_size = 256, .block_bytes = 144},
    {.name = "Q5_K", .decoder = "decode_q5_k", .block_size = 256, .block_bytes = 176},
    {.name = "Q6_K", .decoder = "decode_q6_k", .block_size = 256, .block_bytes = 210},
    {.name = "IQ4_NL", .decoder = "decode_iq4_nl", .block_size = 32, .block_bytes = 18,
     .level_count = 16, .level = "iq4_levels[code]"},
    {.name = "IQ4_XS", .decoder = "decode_iq4_xs", .block_size = 256, .block_bytes = 136,
     .level_count = 16, .level = "iq4_levels[code]"},
    {.name = "BF16", .decoder = "decode_bf16", .block_size = 32, .block_bytes = 64, .has_whole_blocks = false},
    {.name = "INT8", .decoder = "decode_int8", .block_size = 32, .block_bytes = 32, .has_whole_blocks = false,
     .scaling = Scaling::by_row},
    nibbles("INT4", "(code - 8)", Scaling::by_row),
    nibbles("NF4", "nf4_levels[code]", Scaling::flat),
    nibbles("FP4", "(code < 8 ? fp4_levels[code] : -fp4_levels[code - 8])", Scaling::flat),
    tiled_int4("INT4_TILED2", 2), tiled_int4("INT4_TILED4", 4), tiled_int4("INT4_TILED8", 8),
    float8("E4M3", Dtype::e4m3), float8("E4M3UZ", Dtype::e4m3uz),
    float8("E5M2", Dtype::e5m2), float8("E5M2UZ", Dtype::e5m2uz),
};
// clang-format on

}  // namespace packed_formats

// Raises if there is none.
const PackedFormat& packed_format(std::string_view name);

}  // namespace rekindle::ops
