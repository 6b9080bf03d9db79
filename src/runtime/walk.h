#pragma once

#include "runtime/view.h"

namespace rekindle {

// A numbering of the elements of a shape, last dimension fastest, with linear forms of their coordinates.
// A form is usually one tensor's strides. The dialect's WALK evaluates all forms at an element's number.
struct Walk {
  Dims sizes;
  FixedVector<Dims, 10> forms;

  explicit Walk(const Dims& shape) : sizes(shape) {}

  int rank() const { return sizes.size(); }
  int64_t count() const { return product(sizes); }

  Walk& add(const Dims& strides);
  // Adds the form whose value is the coordinate along `dim`.
  Walk& add_coordinate(int dim);
  Walk& remove_dimension(int dim);

  // Renumbers the elements so that neighbours are close in the first form.
  Walk& sort();
  // Joins the dimensions that every form crosses evenly. The numbering stays, and the rank is at least one.
  Walk& coalesce();

  // Whether a form visits its elements in aligned runs of four.
  bool has_quads(int form) const;
  // Whether every step of a form keeps a quad's alignment.
  bool keeps_quads_aligned(int form) const;
};

}  // namespace rekindle
