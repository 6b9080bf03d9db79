#pragma once

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// output[t + order] = input[t] - sum over k of feedback[k] * output[t + k]
// Signals are [batch, channel, time], and `feedback` is [channel, order]. The output comes with its first
// elements.
void filter_with_feedback(Stream& stream, const View& output, const View& input, const View& feedback);

}  // namespace rekindle::ops
