// What a model file may hold. docs/model-format.md states these.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rekindle::model::limits {

constexpr size_t header_bytes = size_t{16} << 20, nodes = 20000, text_bytes = 512;
constexpr int nesting = 64, rank = 8;
constexpr int64_t elements = INT32_MAX;  // so that no product of two sizes overflows
constexpr int64_t window = 1 << 16;      // of a window, a stride, a dilation or a padding
constexpr int64_t recurrent_steps = 1 << 20;
constexpr int64_t region_samples = 1 << 10;  // along one side of a cell

}  // namespace rekindle::model::limits
