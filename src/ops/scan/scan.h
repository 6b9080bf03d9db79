#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

enum class Scan { sum, product, log_sum_exp, maximum, minimum };

// The inclusive scan along `dim`, of the input cast to the output's dtype. It does not vary from run to run.
// A maximum or minimum has a second output: the position of the last element that attains it.
// An output may be the input, but may not overlap it in any other way.
void scan(Stream& stream, Scan kind, const FixedVector<View, 2>& outputs, const View& input, int dim);

}  // namespace rekindle::ops
