#include "ops/convolution/methods.h"

#include "base/integers.h"
#include "ops/matmul/matrix_units.h"
#include "runtime/scratch.h"
#include "runtime/tuner.h"

namespace rekindle::ops {
namespace {

// Those of our methods that may win, the likeliest first.
Candidates promising_methods(const Device& device, const ConvolutionJob& job) {
  const int64_t groups = job.convolution.groups, made = job.weight.sizes[0] / groups,
                read = job.weight.sizes[1];
  const bool direct = direct_can_serve(job), winograd = winograd_can_serve(device, job);
  if (const int forced = forced_method; forced >= 0 && forced < own_method_count) {
    const bool serves = forced == direct_method     ? direct
                        : forced == winograd_method ? winograd
                                                    : channels_last_can_serve(job);
    return {serves ? forced : implicit_method};
  }
  if (direct && groups > 1 && read * made <= 4) return {direct_method};
  if (direct && groups > 1 && read * made <= 64) return {direct_method, implicit_method};
  const int64_t written = job.pass == Pass::forward ? made : read;
  if (direct && job.pass != Pass::backward_weight && written <= 4 && job.multiply_adds() >= Tuner::least_work)
    return {direct_method, implicit_method};
  if (direct && std::min(read, made) <= (groups > 1 ? 16 : 4)) return {implicit_method, direct_method};
  if (has_matrix_units_for(device, job.input.dtype)) {  // there loads are the cost, not multiplications
    if (!channels_last_can_serve(job) || std::min(read, made) < 32) return {implicit_method};
    if (job.output.count() / made < 1024) return {implicit_method, channels_last_method};
    return {channels_last_method, implicit_method};
  }
  if (winograd && std::min(read, made) >= 16) {
    // The transforms of the images pay with many channels, and that of the weights with many pixels.
    const int64_t pixels = job.output.count() / made;
    if (std::min(read, made) >= 64 && pixels >= 2048) return {winograd_method, implicit_method};
    if (pixels >= 512) return {implicit_method, winograd_method};
  }
  return {implicit_method};
}

ShapeClass shape_class_of(const ConvolutionJob& job, const Candidates& candidates) {
  const Convolution& convolution = job.convolution;
  Key key;
  key.add(static_cast<uint64_t>(job.pass)).add(static_cast<uint64_t>(job.input.dtype));
  key.add(job.input.strides[1] == 1).add(job.output.strides[1] == 1);
  for (int d = 0; d < convolution.stride.size(); ++d)
    key.add(job.weight.sizes[2 + d]).add(convolution.stride[d]).add(convolution.dilation[d]);
  const int64_t channels = job.weight.sizes[0];
  for (const int64_t size : {convolution.groups, channels, job.weight.sizes[1]}) key.add(ceil_log2(size));
  for (const int candidate : candidates) key.add(candidate);  // a winner must serve its whole class
  return {key, {job.output.count() / channels}};
}

void run(Stream& stream, const ConvolutionJob& job, int method) {
  if (method == direct_method) return convolve_directly(stream, job);
  if (method == winograd_method) return convolve_by_winograd(stream, job);
  if (method == channels_last_method) return convolve_channels_last(stream, job);
  convolve_implicitly(stream, job);
}

int choose(Stream& stream, const ConvolutionJob& job) {
  Device& device = stream.device();
  const Candidates candidates = promising_methods(device, job);
  if (candidates.size() == 1 || job.multiply_adds() < Tuner::least_work || !device.tuner().enabled())
    return candidates[0];
  const auto plan = [&] {
    const auto scratch = std::make_shared<Scratch>(stream, job.input.dtype, Dims{job.written().span()});
    return [&stream, &job, scratch](int method) {
      ConvolutionJob trial = job;
      trial.written().address = scratch->address;
      run(stream, trial, method);
    };
  };
  return device.tuner().choose(
      stream, "ops/convolution/winograd.kernel", shape_class_of(job, candidates), [&] { return candidates; },
      plan);
}

}  // namespace

void convolve(Stream& stream, const ConvolutionJob& job) {
  const bool empty = job.input.count() == 0 || job.output.count() == 0 || job.weight.count() == 0;
  if (empty) return convolve_implicitly(stream, job);
  if (!convolve_with_library(stream, job)) convolve_with_own_kernels(stream, job);
}

void convolve_with_own_kernels(Stream& stream, const ConvolutionJob& job) {
  run(stream, job, choose(stream, job));
}

}  // namespace rekindle::ops
