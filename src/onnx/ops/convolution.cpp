#include "onnx/ops/pointwise.h"
#include "onnx/ops/windows.h"

namespace rekindle::onnx {
namespace {

Windows windows_of(const Call& call) { return {call.node, call[0], fixed(call[1].sizes(2, call[1].rank()))}; }

std::map<std::string, Request::Attribute> attributes_of(const Call& call, const Windows& windows,
                                                        const Numbers& padding) {
  return {{"stride", numbers(windows.stride)},
          {"dilation", numbers(windows.dilation)},
          {"padding", padding},
          {"groups", call->integer("group", 1)}};
}

Tensor convolve(const Call& call) {
  const Windows windows = windows_of(call);
  const bool is_even = windows.has_even_padding();
  const Tensor image = is_even ? call[0] : pad(call[0], windows.before, windows.after);
  const Numbers padding = is_even ? windows.before : Numbers(windows.rank(), 0);
  return add({"convolution", {image, call[1], call[2]}, attributes_of(call, windows, padding)});
}

Results convolve_and_activate(const Call& call) {
  return activation(call->word("activation", ""), plus(convolve(call), call[3]),
                    call->list("activation_params"));
}

Results convolve_transposed(const Call& call) {
  Windows windows = windows_of(call);
  const int rank = windows.rank();
  const Integers extra = call->integers("output_padding", Integers(rank, 0)),
                 asked = call->integers("output_shape");
  const std::string automatic = call->word("auto_pad", "NOTSET");
  Shape whole{call[0].size(0), call[1].size(1) * call->integer("group", 1)}, shape = whole;
  Numbers cropped_before, cropped_after;
  bool is_direct = true;
  for (int d = 0; d < rank; ++d) {
    const int64_t stride = windows.stride[d];
    whole.push_back((call[0].size(d + 2) - 1) * stride + windows.reach(d));
    Number &before = windows.before[d], &after = windows.after[d];
    if (!asked.empty() || automatic.rfind("SAME", 0) == 0) {
      const Number surplus = extra.at(d) + (asked.empty() ? Number(windows.reach(d) - stride)
                                                          : whole.back() - asked.at(asked.size() - rank + d));
      before = (larger(surplus, 0) + (automatic == "SAME_UPPER" ? 0 : 1)) / 2;
      after = (asked.empty() ? larger(surplus, 0) : surplus) - before;
    }
    cropped_before.push_back(-before);
    cropped_after.push_back(extra.at(d) - after);
    shape.push_back(whole.back() - before + cropped_after.back());
    // The kernel crops both sides alike, and then adds less than a stride.
    const Number added = cropped_after.back() + before;
    is_direct = is_direct && allows(0 <= added) && allows(added < stride);
  }
  if (is_direct)
    return add(
        {"transposed_convolution", call.inputs, attributes_of(call, windows, windows.before), {}, shape});
  const Tensor sums = add({"transposed_convolution",
                           {call[0], call[1]},
                           attributes_of(call, windows, Numbers(rank, 0)),
                           {},
                           whole});
  return plus(pad(sums, cropped_before, cropped_after), along(call[2], 1, rank + 2));
}

Results convolve_deformed(const Call& call) {
  const Windows windows = windows_of(call);
  auto attributes = attributes_of(call, windows, {0, 0});
  attributes.emplace("offset_groups", call->integer("offset_group", 1));
  const Tensor bias = call[3] ? call[3] : full({call[1].size(0)}, call[0].dtype(), 0);
  return add({"deformable_convolution",
              {pad(call[0], windows.before, windows.after), call[1], bias, call[2], call[4]},
              attributes});
}

const MappingTable convolutions{
    {"Conv", CONVOLUTION_ATTRIBUTES, convolve, objection_to_windows},
    {"ConvTranspose", CONVOLUTION_ATTRIBUTES " output_padding output_shape", convolve_transposed,
     objection_to_windows},
    {"DeformConv", CONVOLUTION_ATTRIBUTES " offset_group", convolve_deformed,
     [](const Node& node) { return node.inputs[1].rank() == 4 ? nullptr : "other than two dimensions"; }},
    {"com.microsoft.FusedConv", CONVOLUTION_ATTRIBUTES " activation activation_params", convolve_and_activate,
     [](const Node& node) {
       return objection_to_windows(node) ? objection_to_windows(node) : objection_to_activation(node);
     }},
};

}  // namespace
}  // namespace rekindle::onnx
