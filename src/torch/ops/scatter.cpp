// Operators that take an index for each element.
#include "torch/ops/places.h"
#include "torch/ops/scatter.generated.h"

namespace rekindle::adapter {
namespace {

using ops::Combine;

const ops::IndexRule scatter_rule("scatter", ErrorKind::runtime);
const ops::IndexRule unpool_rule("max_unpool", ErrorKind::runtime);

// Torch checks nothing about an empty index.
STRUCTURED(gather) {
  if (index.numel() > 0)
    ops::gather(stream_of(self), movable_view_of(out), elements_at(ops::gather_rule, self, dim, index));
}

void scatter(const Tensor& out, const Tensor& self, int64_t dim, const Tensor& index, Tensor source,
             Combine combine = Combine::last, bool include_self = true) {
  out.copy_(self);
  if (index.numel() == 0) return;
  if (source.dim() > 0 && source.sizes() != index.sizes()) {  // it may be larger
    source = index.dim() == 0 ? source.select(0, 0) : source.as_strided(index.sizes(), source.strides());
  }
  write_to(elements_at(scatter_rule, out, dim, index), source, combine, include_self);
}

Combine combine_named(TextArgument name, bool new_names) {
  return combine_of(at::native::get_operator_enum(name, new_names));
}

STRUCTURED(scatter_src) { scatter(out, self, dim, index, src); }
STRUCTURED(scatter_value) { scatter(out, self, dim, index, number_like(self, value)); }
STRUCTURED(scatter_add) { scatter(out, self, dim, index, src, Combine::sum); }
STRUCTURED(scatter_reduce) { scatter(out, self, dim, index, src, combine_named(reduce, false)); }
STRUCTURED(scatter_value_reduce) {
  scatter(out, self, dim, index, number_like(self, value), combine_named(reduce, false));
}
STRUCTURED(scatter_reduce_two) {
  scatter(out, self, dim, index, src, combine_named(reduce, true), include_self);
}

Tensor unpool(const Tensor& self, const Tensor& indices, c10::IntArrayRef output_size, int64_t rank) {
  TORCH_CHECK(indices.scalar_type() == at::kLong,
              "elements in indices should be type int64 but got: ", indices.scalar_type());
  TORCH_CHECK(static_cast<int64_t>(output_size.size()) == rank, "There should be exactly ", rank,
              " elements in output_size, but got ", output_size.size(), " elements.");
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "Input to max_unpooling", rank,
              "d should be a ", rank + 1, "d or ", rank + 2, "d Tensor, but got a tensor with ", self.dim(),
              " dimensions.");
  TORCH_CHECK(self.sizes() == indices.sizes(),
              "Expected shape of indices to be same as that of the input tensor (", self.sizes(),
              ") but got indices tensor with shape: ", indices.sizes());
  TORCH_CHECK(c10::multiply_integers(self.sizes().slice(1)) > 0, "max_unpooling", rank,
              "d: Expected input to have non-zero size for non-batch dimensions, but got ", self.sizes());
  const int64_t first = self.dim() - rank;
  at::DimVector sizes(self.sizes().slice(0, first));
  sizes.append(output_size.begin(), output_size.end());
  Tensor result = new_tensor(sizes, self.options()).zero_();
  write_to(elements_at(unpool_rule, result.flatten(first), first, indices.flatten(first)),
           self.flatten(first));
  return result;
}

OPERATOR(max_unpool2d) { return unpool(self, indices, output_size, 2); }

OPERATOR(max_unpool3d) {
  TORCH_CHECK(stride.size() == 3 && padding.size() == 3,
              "There should be exactly three elements (depth, height, width) in stride and in padding");
  TORCH_CHECK(stride[0] > 0 && stride[1] > 0 && stride[2] > 0,
              "strides should be greater than zero, but got stride: ", stride);
  return unpool(self, indices, output_size, 3);
}

}  // namespace
}  // namespace rekindle::adapter
