// What the rules for convolutions share.
#pragma once

#include "model/call.h"
#include "ops/convolution/convolution.h"

namespace rekindle::model {

ops::Convolution convolution_of(const Call& call);
// Kernels count places in the padded image.
void check_padded(Dims sizes, const Dims& padding);

}  // namespace rekindle::model
