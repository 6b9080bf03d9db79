// The ways to compute a convolution, and the choice among them.
#pragma once

#include <atomic>

#include "ops/convolution/convolution.h"

namespace rekindle::ops {

enum class Pass { forward, backward_input, backward_weight };

// One pass of a convolution. In the backward passes, gradients stand in the places of their tensors.
struct ConvolutionJob {
  Convolution convolution;
  Pass pass;
  View input, weight, output;
  std::optional<View> bias;      // for the channels of the written image
  Epilogue* epilogue = nullptr;  // of the forward pass

  View& written() { return pass == Pass::forward ? output : pass == Pass::backward_input ? input : weight; }
  const View& written() const { return const_cast<ConvolutionJob*>(this)->written(); }
  double multiply_adds() const {
    return static_cast<double>(output.count()) * static_cast<double>(weight.count()) /
           static_cast<double>(weight.sizes[0]);
  }
};

// Tuning results are these numbers.
enum Method : int { implicit_method, direct_method, winograd_method, channels_last_method, own_method_count };

// For tests and benchmarks: if not negative, the method to use wherever it can serve.
inline std::atomic<int> forced_method{-1};

void convolve(Stream& stream, const ConvolutionJob& job);

// With the fastest of the vendor's library and our own kernels. False if it did nothing.
bool convolve_with_library(Stream& stream, const ConvolutionJob& job);
void convolve_with_own_kernels(Stream& stream, const ConvolutionJob& job);

void convolve_implicitly(Stream& stream, const ConvolutionJob& job);

// The same on copies of the tensors with their channels last, which the GEMM loads four at a time.
bool channels_last_can_serve(const ConvolutionJob& job);
void convolve_channels_last(Stream& stream, const ConvolutionJob& job);

bool direct_can_serve(const ConvolutionJob& job);
void convolve_directly(Stream& stream, const ConvolutionJob& job);

bool winograd_can_serve(const Device& device, const ConvolutionJob& job);
void convolve_by_winograd(Stream& stream, const ConvolutionJob& job);

}  // namespace rekindle::ops
