#include "onnx/ops/windows.h"

namespace rekindle::onnx {

Windows::Windows(const Node& node, const Tensor& image, Integers taps)
    : size(std::move(taps)),
      stride(node.integers("strides", Integers(rank(), 1))),
      dilation(node.integers("dilations", Integers(rank(), 1))) {
  const Integers pads = node.integers("pads", Integers(2 * size.size(), 0));
  require(image.rank() == rank() + 2 && stride.size() == size.size() && dilation.size() == size.size() &&
              pads.size() == 2 * size.size(),
          "its windows do not suit ", image.type_now());
  const std::string automatic = node.word("auto_pad", "NOTSET");
  for (int d = 0; d < rank(); ++d) {
    if (automatic == "NOTSET" || automatic == "VALID") {
      before.emplace_back(automatic == "VALID" ? 0 : pads[d]);
      after.emplace_back(automatic == "VALID" ? 0 : pads[rank() + d]);
      continue;
    }
    // The last window starts this far from the end.
    const Number rest = stride[d] == 1 ? 1 : Number::apply("mod", {image.size(d + 2) - 1, stride[d]}) + 1;
    const Number total = larger(reach(d) - rest, 0);
    before.push_back((total + (automatic == "SAME_LOWER" ? 1 : 0)) / 2);
    after.push_back(total - before[d]);
  }
}

bool Windows::has_even_padding() const {
  return std::equal(before.begin(), before.end(), after.begin(),
                    [](const Number& first, const Number& second) { return allows(first == second); });
}

Tensor Windows::unfolded(Tensor padded) const {
  for (int d = 0; d < rank(); ++d) {
    padded = add({"unfold", {padded}, {{"dim", d + 2}, {"size", reach(d)}, {"step", stride[d]}}});
    padded = slice(padded, -1, 0, reach(d), dilation[d]);
  }
  return padded;
}

const char* objection_to_windows(const Node& node) {
  const bool is_deep = node.inputs[0].rank() > 5 || node.list("kernel_shape").size() > 3;
  return is_deep ? "windows of over three dimensions" : nullptr;
}

}  // namespace rekindle::onnx
