// Indexing by tensors, by whole slices, and by positions in the flattened tensor.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/IndexKernel.h>
#include <ATen/native/TensorAdvancedIndexing.h>

#include "torch/ops/indexing.generated.h"
#include "torch/ops/places.h"

namespace rekindle::adapter {
namespace {

using ops::Combine;
using ops::IndexRule;

constexpr auto wraps = IndexRule::Negative::wraps;
const IndexRule index_put_rule("index_put_", ErrorKind::index, wraps);
const IndexRule take_rule("take", ErrorKind::index, wraps), put_rule("put_", ErrorKind::index, wraps);
const IndexRule fill_rule("index_fill_", ErrorKind::index, wraps);
const IndexRule add_rule("index_add_", ErrorKind::index);
const IndexRule reduce_rule("index_reduce_", ErrorKind::index);

// Torch has given the operand `indexed` the result's shape. The indices start at the third operand.
struct Indexed {
  Indexed(const IndexRule& rule, const at::TensorIteratorBase& iterator, int indexed, c10::IntArrayRef sizes,
          c10::IntArrayRef byte_strides)
      : places{rule, movable_view_of(iterator.tensor(indexed)), {}, std::nullopt} {
    for (int axis = 0; axis < static_cast<int>(sizes.size()); ++axis) {
      const Tensor& index = iterator.tensor(2 + axis);
      if (places.axes.size() == ops::Places::max_axes) merge_axes(index);
      places.axes.push_back({view_of(index), sizes[axis], byte_strides[axis] / size_of(places.base.dtype)});
    }
  }

  // A launch takes only so many tensors, so this replaces the axes by one whose index is their offset.
  void merge_axes(const Tensor& like) {
    ops::Places part = places;
    part.base = View::contiguous(places.base.address, places.base.dtype, {}).expanded(dims_of(like.sizes()));
    const int64_t reach = ops::reach_of(part).count();
    const Tensor merged = new_tensor(like.sizes(), like.options().dtype(at::kLong));
    ops::locate(stream_of(like), view_of(merged), part);
    offsets = merged.masked_fill_(merged.lt(0), reach);  // a bad index must stay bad, not wrap
    places.axes = {{view_of(offsets), reach, 1}};
  }

  ops::Places places;
  Tensor offsets;
};

STRUCTURED(index_Tensor) {
  ops::gather(stream_of(out), movable_view_of(out),
              Indexed(ops::index_rule, *this, 1, sizes, strides).places);
}

UPSTREAM("_index_put_impl_");
STUB(index_put_stub,
     [](at::TensorIterator& iterator, c10::IntArrayRef sizes, c10::IntArrayRef strides, bool accumulate) {
       write_to(Indexed(index_put_rule, iterator, 0, sizes, strides).places, iterator.tensor(1),
                accumulate ? Combine::sum : Combine::last);
     });

// Recent releases send accumulating and deterministic writes here, with the indices unresolved. Only the
// meta() of `index` exports the code that resolves them.
STUB(index_put_with_sort_stub, [](Tensor& self, const c10::List<std::optional<Tensor>>& indices,
                                  const Tensor& values, bool accumulate, bool /*unsafe*/) {
  Functional<at::meta::structured_index_Tensor, 1> resolved;
  const auto layout = resolved.meta(self, indices);
  const c10::IntArrayRef shape = resolved.outputs[0].sizes();
  TORCH_CHECK(at::is_expandable_to(values.sizes(), shape), "shape mismatch: value tensor of shape ",
              values.sizes(), " cannot be broadcast to indexing result of shape ", shape);
  TORCH_CHECK(values.dtype() == self.dtype(),
              "Index put requires the source and destination dtypes match, got ", self.dtype(), " and ",
              values.dtype());
  write_to(Indexed(index_put_rule, resolved, 1, layout.sizes, layout.strides).places, values.expand(shape),
           accumulate ? Combine::sum : Combine::last);
});

// `tensor` must be contiguous.
ops::Places flat_places(const IndexRule& rule, const Tensor& tensor, const Tensor& index) {
  const View all = movable_view_of(tensor), first = View::contiguous(all.address, all.dtype, {});
  return {rule, first.expanded(dims_of(index.sizes())), {{view_of(index), tensor.numel(), 1}}, std::nullopt};
}

UPSTREAM("take(.out)?|put_");
STUB(take_stub, [](at::TensorIterator& iterator, const at::TensorBase& self) {
  const Tensor dense = Tensor(self).contiguous();
  ops::gather(stream_of(dense), movable_view_of(iterator.tensor(0)),
              flat_places(take_rule, dense, iterator.tensor(1)));
});
STUB(put_stub, [](at::TensorIterator& iterator, const at::TensorBase& self, bool accumulate) {
  const Tensor dense = Tensor(self).contiguous();
  write_to(flat_places(put_rule, dense, iterator.tensor(1)), iterator.tensor(0),
           accumulate ? Combine::sum : Combine::last);
  Tensor(self).copy_(dense);
});

UPSTREAM("index_fill_.int_(Scalar|Tensor)");
STUB(index_fill_stub,
     [](at::TensorIterator& iterator, int64_t, int64_t size, int64_t stride, const at::Scalar& value) {
       const Tensor& self = iterator.tensor(0);
       const ops::Places places{
           fill_rule, movable_view_of(self), {{view_of(iterator.tensor(1)), size, stride}}, std::nullopt};
       ops::scatter(stream_of(self), places, movable_view_of(number_like(self, value)));
     });

OPERATOR(index_select) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "index_select(): Expected dtype int32 or int64 for index");
  TORCH_CHECK_INDEX(self.dim() > 0 || index.numel() == 1,
                    "index_select(): Index to scalar can have only 1 value, got ", index.numel(),
                    " value(s)");
  const ops::Places places = slices_at(ops::select_rule, self, dim, index);
  Tensor result = new_tensor(self.dim() == 0 ? self.sizes() : sizes_of(places.shape()), self.options());
  ops::gather(stream_of(self), movable_view_of(result), places);
  return result;
}

OPERATOR(index_select_out) {
  at::assert_no_internal_overlap(out);
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, index);
  return deliver(kernel_index_select(self, dim, index), out);
}

STRUCTURED(index_copy) { write_to(slices_at(ops::copy_rule, out.copy_(self), dim, index), source); }

STRUCTURED(index_add) {
  const Tensor terms = alpha.equal(1) ? source : source.mul(number_like(source, alpha));
  write_to(slices_at(add_rule, out.copy_(self), dim, index), terms, Combine::sum);
}

STRUCTURED(index_reduce) {
  write_to(slices_at(reduce_rule, out.copy_(self), dim, index), source,
           combine_of(at::native::get_reduction_enum(reduce)), include_self);
}

}  // namespace
}  // namespace rekindle::adapter
