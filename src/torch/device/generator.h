#pragma once

#include <ATen/core/Generator.h>

#include "ops/pointwise/pointwise.h"

namespace rekindle::adapter {

// None of these opens a driver. An index of -1 means the current device.
at::Generator new_generator(int device);
const at::Generator& default_generator(int device);
void seed_default_generators(uint64_t seed);

// Takes the place of one launch from a generator, or from the default one of the device.
RandomState next_random_state(const std::optional<at::Generator>& generator, c10::Device device);

// For a state that travels to a backward pass in two of torch's integers.
std::array<int64_t, 2> words_of(const RandomState& state);
RandomState random_state_from(int64_t first, int64_t second);

}  // namespace rekindle::adapter
