// What the sparse operators share: a tensor of any layout as a list of entries, and the way back.
#pragma once

#include <torch/library.h>

#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {

// Entries that may repeat. Each has a column of `indices`, and a row of `values` with the dense dimensions.
struct Entries {
  // They are in the order of the tensor's values, with a batch's dimensions first and blocks taken apart.
  explicit Entries(const Tensor& sparse);
  Entries(Tensor coordinates, Tensor numbers, c10::IntArrayRef shape, bool coalesced)
      : indices(std::move(coordinates)), values(std::move(numbers)), sizes(shape), is_coalesced(coalesced) {}

  int64_t count() const { return indices.size(1); }
  int64_t sparse_dim() const { return indices.size(0); }
  c10::IntArrayRef sparse_sizes() const { return c10::IntArrayRef(sizes).slice(0, sparse_dim()); }
  Tensor keys() const;
  Entries coalesced() const;
  Tensor tensor() const;
  // In the layout, blocks and index dtype of another tensor.
  Tensor tensor_like(const Tensor& model) const;

  Tensor indices, values;
  c10::DimVector sizes;
  bool is_coalesced;
};

inline bool is_dense(const Tensor& tensor) { return tensor.layout() == at::kStrided; }
// A compressed tensor's offsets, and its other indices.
std::pair<Tensor, Tensor> compressed_parts(const Tensor& tensor);
// The same places as `sparse`, with a row of `values` for each of its entries.
Tensor with_values(const Tensor& sparse, const Tensor& values);
// Entries of a matrix, gathered into BSR or BSC.
Tensor in_blocks(const Entries& entries, c10::Layout layout, c10::IntArrayRef block,
                 c10::ScalarType index_type);
// Makes `out`, of the result's layout or dense, hold the result.
Tensor& assign_sparse(Tensor& out, const Tensor& result);

// See ops/sparse/keys.h.
Tensor keys_of(const Tensor& coordinates, c10::IntArrayRef sizes);
Tensor rows_of_entries(const Tensor& offsets, int64_t count, c10::ScalarType type);
// For each wanted entry, its position among coalesced ones, of which there are some, and whether it is there.
std::pair<Tensor, Tensor> find_entries(const Entries& among, const Entries& wanted);
// The elements of a tensor of any layout at those entries.
Tensor values_at(const Tensor& tensor, const Entries& places);
// The matches of each of `wanted` in a sorted vector: all pairs of their positions.
std::pair<Tensor, Tensor> matching_pairs(const Tensor& wanted, const Tensor& sorted);
// dense += alpha * entries, in time that grows with the entries if `dense` is contiguous.
void add_entries(const Tensor& dense, const Entries& entries, const at::Scalar& alpha);

void require_one_device(const char* name, at::TensorList tensors);

// Each file's operators, for the dispatch key of COO or of the compressed layouts.
enum class SparseKey { coordinates, compressed };
void serve_conversions(torch::Library& library, SparseKey key);
void serve_arithmetic(torch::Library& library, SparseKey key);
void serve_reductions(torch::Library& library, SparseKey key);
void serve_products(torch::Library& library, SparseKey key);

}  // namespace rekindle::adapter
