#include "ops/convolution/methods.h"
#include "ops/copy/copy.h"
#include "runtime/workspace.h"

namespace rekindle::ops {
namespace {

bool has_channels_last(const View& tensor) { return tensor.strides[1] == 1; }

// Memory for a tensor with its channels last, unless the tensor has them there.
class Twin {
 public:
  Twin(Stream& stream, const View& tensor) : view_(tensor) {
    if (has_channels_last(tensor)) return;
    memory_.emplace(stream, tensor.dtype, tensor.count());
    if (!*memory_) return;
    view_.address = (**memory_).address;
    view_.strides[1] = 1;
    int64_t stride = tensor.sizes[1];
    for (int d = tensor.rank() - 1; d >= 2; stride *= tensor.sizes[d--]) view_.strides[d] = stride;
    view_.strides[0] = stride;
  }

  bool is_copy() const { return memory_ && *memory_; }
  const View& view() const { return view_; }

 private:
  View view_;
  std::optional<Workspace> memory_;
};

}  // namespace

bool channels_last_can_serve(const ConvolutionJob& job) {
  const View& image = job.pass == Pass::backward_input ? job.output : job.input;
  const Dims& weight = job.weight.sizes;
  const bool has_taps = job.weight.count() > weight[0] * weight[1];
  return has_taps && weight[1] % 4 == 0 && weight[0] / job.convolution.groups % 4 == 0 &&
         !(has_channels_last(image) && has_channels_last(job.weight));
}

// Where memory is short, a tensor stays as it is.
void convolve_channels_last(Stream& stream, const ConvolutionJob& job) {
  ConvolutionJob moved = job;
  View& image = job.pass == Pass::backward_input ? moved.output : moved.input;
  const Twin image_twin(stream, image), weight_twin(stream, job.weight);
  if (image_twin.is_copy()) copy(stream, image_twin.view(), image);
  if (weight_twin.is_copy() && job.pass != Pass::backward_weight)
    copy(stream, weight_twin.view(), job.weight);
  image = image_twin.view();
  moved.weight = weight_twin.view();
  convolve_implicitly(stream, moved);
  if (weight_twin.is_copy() && job.pass == Pass::backward_weight) copy(stream, job.weight, moved.weight);
}

}  // namespace rekindle::ops
