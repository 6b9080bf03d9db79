// Products of many tiny matrices, or of a long matrix by a tiny one.
#pragma once

#include "ops/matmul/contraction.h"

namespace rekindle::ops {

bool suits_tiny_products(const Contraction& job);
void multiply_tiny(Stream& stream, const Contraction& job);

}  // namespace rekindle::ops
