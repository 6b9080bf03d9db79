// Before opset 23, exporters spell attention out: MatMul, perhaps a scale and a mask, Softmax, and MatMul.
#pragma once

#include "onnx/description.h"

namespace rekindle::onnx {

// Its inputs are the query, the transposed key, the value, and perhaps the mask, three factors and a divisor.
// It has the softmax's "axis", says whether that is "guarded" against NaN, and keeps the "nodes" for shapes
// that do not suit the fused kernel.
constexpr const char* joined_attention = "rekindle.Attention";

// Makes one node of each, also in subgraphs.
void join_attention(Graph& graph);

}  // namespace rekindle::onnx
