#pragma once

#include <optional>

#include "runtime/fault.h"
#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// How an operator reads its indices. Make one static object for each operator.
struct IndexRule {
  enum class Negative { faults, wraps };

  IndexRule(const char* operator_name, ErrorKind kind, Negative negative = Negative::faults);

  FaultSite fault;
  bool wraps;
};

// A place in a tensor for each element of a shape: the element of `base`, moved along each axis by an index.
// An index outside its axis is a fault, and its element is left out.
struct Places {
  struct Axis {
    View index;  // of any integer dtype; it is broadcast to the shape
    int64_t size, stride;
  };
  static constexpr int max_axes = 8;

  // The elements that `index` names along `dim`, as in torch.gather.
  static Places of_elements(const IndexRule& rule, const View& tensor, int dim, const View& index);
  // The slices that a vector of indices names along `dim`, as in torch.index_select.
  static Places of_slices(const IndexRule& rule, const View& tensor, int dim, const View& index);

  const Dims& shape() const { return base.sizes; }

  const IndexRule& rule;
  View base;
  FixedVector<Axis, max_axes> axes;
  std::optional<int64_t> ignored;  // an index that leaves its element out without a fault
};

// Both keep every bit. Where several elements share a place, any one of them is written.
void gather(Stream& stream, View out, Places from);
void scatter(Stream& stream, Places to, View source);

// For float32 and int32. The old values take part, and NaN wins.
void scatter_extremes(Stream& stream, const Places& to, const View& source, bool greatest);

// For float32, with atomics.
void scatter_sums_in_any_order(Stream& stream, const Places& to, const View& source);

// Writes each place's distance from the base's first element as int32 or int64, or -1 for one that is left
// out.
void locate(Stream& stream, const View& out, const Places& places);

// The memory that the places can lie in, as a vector.
View reach_of(const Places& places);

}  // namespace rekindle::ops
