#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// Bags of rows of a table. Bag b has the indices from offsets[b] to the next bag's start, or to their end.
// A bad index or offset is a fault.
struct EmbeddingBags {
  enum class Mode { sum, mean, maximum };  // embedding_bag.kernel knows these by number

  // All are contiguous, and all but `values` have the dtype of the indices.
  struct Results {
    View values;        // [bags, columns]
    View bag_of_index;  // [indices]
    View sizes;         // [bags], without the padding
    View best_rows;     // [bags, columns] for a maximum, with -1 for an empty bag; otherwise unused
  };

  void combine(Stream& stream, const Results& results) const;

  View table, indices, offsets;
  std::optional<View> weights;  // a factor for each index
  Mode mode;
  int64_t padding;  // an index that is left out, if it is not negative
};

// The gradient of the weights of a sum, into a contiguous `out`. `gradient` is [bags, columns].
void bag_weights_backward(Stream& stream, const View& out, const View& gradient, const View& table,
                          const View& indices, const View& bag_of_index, int64_t padding);

}  // namespace rekindle::ops
