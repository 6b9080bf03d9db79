#include "torch/ops/sparse/entries.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/_convert_indices_from_coo_to_csr.h>
#include <ATen/ops/_convert_indices_from_csr_to_coo.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "ops/sparse/keys.h"
#include "ops/sparse/products.h"

namespace rekindle::adapter {
namespace {

bool has_blocks(c10::Layout layout) { return layout == at::kSparseBsr || layout == at::kSparseBsc; }
bool compresses_rows(c10::Layout layout) { return layout == at::kSparseCsr || layout == at::kSparseBsr; }

c10::IntArrayRef block_of(const Tensor& sparse, const Tensor& values) {
  return values.sizes().slice(sparse.dim() - sparse.dense_dim() - 1, 2);
}

Tensor compressed_tensor(const Tensor& offsets, const Tensor& others, const Tensor& values,
                         c10::IntArrayRef sizes, c10::Layout layout) {
  return at::_sparse_compressed_tensor_unsafe(offsets, others, values, sizes,
                                              values.options().layout(layout));
}

Tensor as_rows(const Tensor& values) {
  return values.resolve_conj().resolve_neg().reshape(
      {values.size(0), c10::multiply_integers(values.sizes().slice(1))});
}

c10::DimVector with_count(int64_t count, c10::IntArrayRef dense_sizes) {
  c10::DimVector sizes{count};
  sizes.append(dense_sizes.begin(), dense_sizes.end());
  return sizes;
}

}  // namespace

std::pair<Tensor, Tensor> compressed_parts(const Tensor& tensor) {
  const auto* parts = static_cast<const at::SparseCsrTensorImpl*>(tensor.unsafeGetTensorImpl());
  return {parts->compressed_indices(), parts->plain_indices()};
}

// Unchecked compressed tensors are often unsorted within their rows, so none counts as coalesced.
Entries::Entries(const Tensor& sparse)
    : sizes(sparse.sizes()), is_coalesced(sparse.is_sparse() && sparse.is_coalesced()) {
  if (sparse.is_sparse()) {
    indices = sparse._indices(), values = sparse._values();
    return;
  }
  const auto [offsets, others] = compressed_parts(sparse);
  indices = at::_convert_indices_from_csr_to_coo(offsets, others, false, !compresses_rows(sparse.layout()));
  values = sparse.values();
  if (has_blocks(sparse.layout())) {
    const c10::IntArrayRef block = block_of(sparse, values);
    indices = indices.unsqueeze(2).unsqueeze(3).repeat({1, 1, block[0], block[1]});
    indices.select(0, -2).mul_(block[0]).add_(at::arange(block[0], indices.options()).unsqueeze(1));
    indices.select(0, -1).mul_(block[1]).add_(at::arange(block[1], indices.options()));
    indices = indices.flatten(1);
  }
  values = values.reshape(with_count(count(), sparse.sizes().slice(sparse_dim())));
}

Tensor Entries::keys() const { return keys_of(indices, sparse_sizes()); }

Entries Entries::coalesced() const {
  if (is_coalesced) return *this;
  const ops::Runs runs(stream_of(values), view_of(indices), dims_of(sparse_sizes()));
  const int64_t distinct = runs.count();
  const Entries result(new_tensor({sparse_dim(), distinct}, indices.options()),
                       new_tensor(with_count(distinct, values.sizes().slice(1)), values.options()), sizes,
                       true);
  runs.write_coordinates(view_of(result.indices));
  runs.sum(view_of(as_rows(result.values)), view_of(as_rows(values)));
  return result;
}

Tensor Entries::tensor() const {
  return at::_sparse_coo_tensor_unsafe(indices, values, sizes, values.options().layout(at::kSparse))
      ._coalesced_(is_coalesced);
}

Tensor Entries::tensor_like(const Tensor& model) const {
  if (model.is_sparse()) return tensor();
  TORCH_CHECK_NOT_IMPLEMENTED(sparse_dim() == 2, "This operator does not take batches in the layout ",
                              model.layout());
  const c10::ScalarType index_type = compressed_parts(model).first.scalar_type();
  if (has_blocks(model.layout()))
    return in_blocks(*this, model.layout(), block_of(model, model.values()), index_type);
  Entries major_first = *this;
  if (!compresses_rows(model.layout())) {
    major_first.indices = indices.flip(0), major_first.is_coalesced = false;
    std::swap(major_first.sizes[0], major_first.sizes[1]);
  }
  const Entries sorted = major_first.coalesced();
  return compressed_tensor(
      at::_convert_indices_from_coo_to_csr(sorted.indices[0], sorted.sizes[0], index_type == at::kInt),
      sorted.indices[1].to(index_type).contiguous(), sorted.values, sizes, model.layout());
}

Tensor in_blocks(const Entries& entries, c10::Layout layout, c10::IntArrayRef block,
                 c10::ScalarType index_type) {
  const int major = compresses_rows(layout) ? 0 : 1, minor = 1 - major;
  const auto block_index = [&](int dim) { return entries.indices[dim].div(block[dim], "floor"); };
  const int64_t height = entries.sizes[major] / block[major], width = entries.sizes[minor] / block[minor];
  const auto [found, owners] =
      at::_unique(keys_of(at::stack({block_index(major), block_index(minor)}), {height, width}), true, true);
  c10::DimVector shape{found.numel(), block[0], block[1]};
  shape.append(entries.sizes.begin() + 2, entries.sizes.end());
  const Tensor values = entries.values.new_zeros(shape);
  const Tensor places =
      at::stack({owners, entries.indices[0].remainder(block[0]), entries.indices[1].remainder(block[1])});
  add_entries(values, {places, entries.values, shape, false}, 1);
  const int64_t divisor = std::max<int64_t>(width, 1);
  return compressed_tensor(
      at::_convert_indices_from_coo_to_csr(found.div(divisor, "floor"), height, index_type == at::kInt),
      found.remainder(divisor).to(index_type), values, entries.sizes, layout);
}

Tensor with_values(const Tensor& sparse, const Tensor& values) {
  if (sparse.is_sparse())
    return Entries(sparse._indices().clone(), values, sparse.sizes(), sparse.is_coalesced()).tensor();
  const auto [offsets, others] = compressed_parts(sparse);
  return compressed_tensor(offsets.clone(), others.clone(), values.reshape(sparse.values().sizes()),
                           sparse.sizes(), sparse.layout());
}

Tensor& assign_sparse(Tensor& out, const Tensor& result) {
  require_one_device("out=", {out, result});
  TORCH_CHECK(c10::canCast(result.scalar_type(), out.scalar_type()), "Can't convert result type ",
              result.scalar_type(), " to output ", out.scalar_type());
  if (is_dense(out)) {
    at::native::resize_output(out, result.sizes());
    return out.copy_(is_dense(result) ? result : result.to_dense());
  }
  TORCH_CHECK(out.layout() == result.layout(), "Expected an output of the layout ", result.layout(),
              ", but got ", out.layout());
  if (out.is_sparse()) {
    auto* parts = static_cast<at::SparseTensorImpl*>(out.unsafeGetTensorImpl());
    parts->raw_resize_(result.sparse_dim(), result.dense_dim(), result.sizes());
    parts->set_indices_and_values_unsafe(result._indices(), result._values().to(out.scalar_type()));
    return out._coalesced_(result.is_coalesced());
  }
  const auto [offsets, others] = compressed_parts(result);
  static_cast<at::SparseCsrTensorImpl*>(out.unsafeGetTensorImpl())
      ->set_member_tensors(offsets, others, result.values().to(out.scalar_type()), result.sizes());
  return out;
}

Tensor keys_of(const Tensor& coordinates, c10::IntArrayRef sizes) {
  const Dtype dtype = ops::key_dtype(c10::multiply_integers(sizes));
  Tensor keys = new_tensor({coordinates.size(1)}, coordinates.options().dtype(scalar_type_of(dtype)));
  ops::flatten_coordinates(stream_of(keys), view_of(keys), view_of(coordinates), dims_of(sizes));
  return keys;
}

Tensor rows_of_entries(const Tensor& offsets, int64_t count, c10::ScalarType type) {
  c10::DimVector shape(offsets.sizes());
  shape.back() = count;
  const int64_t matrices = c10::multiply_integers(offsets.sizes().slice(0, offsets.dim() - 1));
  const Tensor rows = new_tensor({matrices, count}, offsets.options().dtype(type)),
               flat = offsets.reshape({matrices, offsets.size(-1)});
  ops::expand_offsets(stream_of(rows), view_of(rows), view_of(flat), ops::Coverage::all);
  return rows.view(shape);
}

std::pair<Tensor, Tensor> find_entries(const Entries& among, const Entries& wanted) {
  TORCH_CHECK(among.sparse_dim() == wanted.sparse_dim(),
              "The sparse tensors must have equally many sparse dimensions, but have ", among.sparse_dim(),
              " and ", wanted.sparse_dim());
  const Tensor present = among.keys(), keys = wanted.keys();
  const Tensor positions = at::searchsorted(present, keys).clamp_max_(among.count() - 1);
  return {positions, present.index_select(0, positions).eq(keys)};
}

Tensor values_at(const Tensor& tensor, const Entries& places) {
  const c10::DimVector shape = with_count(places.count(), tensor.sizes().slice(places.sparse_dim()));
  if (places.count() == 0 || (!is_dense(tensor) && tensor._nnz() == 0))
    return new_tensor(shape, tensor.options().layout(at::kStrided)).zero_();
  if (is_dense(tensor)) {
    // An index would wrap where it is negative, but a key does not. It also stands for no sparse dimension.
    c10::List<std::optional<Tensor>> indices({places.keys().clamp_max_(0)});
    for (const Tensor& coordinates : places.indices.unbind()) indices.push_back(coordinates);
    return tensor.unsqueeze(0).index(indices);
  }
  const Entries among = Entries(tensor).coalesced();
  const auto [positions, is_there] = find_entries(among, places);
  c10::DimVector column(shape.size(), 1);
  column[0] = shape[0];
  return among.values.index_select(0, positions).masked_fill_(is_there.logical_not().view(column), 0);
}

std::pair<Tensor, Tensor> matching_pairs(const Tensor& wanted, const Tensor& sorted) {
  const Tensor starts = at::searchsorted(sorted, wanted),
               ends = at::searchsorted(sorted, wanted, false, true);
  const Tensor offsets = at::cat({starts.new_zeros({1}), ends.sub(starts).cumsum(0)});
  const int64_t pairs = offsets[-1].item<int64_t>();
  const Tensor owners = rows_of_entries(offsets, pairs, at::kLong);
  return {
      owners,
      starts.sub(offsets.slice(0, 0, -1)).index_select(0, owners).add_(at::arange(pairs, owners.options()))};
}

void add_entries(const Tensor& dense, const Entries& entries, const at::Scalar& alpha) {
  const Tensor keys = entries.keys(), terms = as_rows(entries.values.to(dense.scalar_type()));
  const Tensor target = dense.resolve_conj().resolve_neg().contiguous();
  const View rows = view_of(target.view({c10::multiply_integers(entries.sparse_sizes()), terms.size(1)}));
  const auto sum = entries.is_coalesced ? ops::sum_sorted_terms : ops::sum_terms;
  sum(stream_of(dense), rows, {view_of(keys)}, view_of(terms), {scalar_of(alpha), true});
  dense.copy_(target);
}

void require_one_device(const char* name, at::TensorList tensors) {
  for (const Tensor& tensor : tensors) {
    TORCH_CHECK(tensor.device() == tensors[0].device(), "Expected all tensors to be on the same device, but ",
                name, " got ", tensors[0].device(), " and ", tensor.device());
  }
}

}  // namespace rekindle::adapter
