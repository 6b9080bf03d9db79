#include "runtime/walk.h"

#include <cstdlib>

namespace rekindle {

Walk& Walk::add(const Dims& strides) {
  require(strides.size() == rank(), "strides ", strides, " do not suit the shape ", sizes);
  forms.push_back(strides);
  return *this;
}

Walk& Walk::add_coordinate(int dim) {
  forms.push_back(Dims::filled(rank(), 0));
  forms.back()[dim] = 1;
  return *this;
}

Walk& Walk::remove_dimension(int dim) {
  sizes.erase(dim);
  for (Dims& form : forms) form.erase(dim);
  return *this;
}

Walk& Walk::sort() {
  for (int placed = 1; placed < rank(); ++placed) {
    for (int d = placed; d > 0 && std::abs(forms[0][d - 1]) < std::abs(forms[0][d]); --d) {
      std::swap(sizes[d - 1], sizes[d]);
      for (Dims& form : forms) std::swap(form[d - 1], form[d]);
    }
  }
  return *this;
}

Walk& Walk::coalesce() {
  int kept = 0;
  for (int d = 0; d < rank(); ++d) {
    if (sizes[d] == 1) continue;
    const bool joins = kept > 0 && std::all_of(forms.begin(), forms.end(), [&](const Dims& form) {
                         return form[kept - 1] == form[d] * sizes[d];
                       });
    const int64_t size = joins ? sizes[kept - 1] * sizes[d] : sizes[d];
    if (!joins) ++kept;
    sizes[kept - 1] = size;
    for (Dims& form : forms) form[kept - 1] = form[d];
  }
  sizes.truncate(kept);
  for (Dims& form : forms) form.truncate(kept);
  if (kept == 0) {
    sizes.push_back(1);
    for (Dims& form : forms) form.push_back(0);
  }
  return *this;
}

bool Walk::has_quads(int form) const {
  const Dims& strides = forms[form];
  return strides.back() == 1 && sizes.back() % 4 == 0 &&
         std::all_of(strides.begin(), strides.end() - 1, [](int64_t stride) { return stride % 4 == 0; });
}

bool Walk::keeps_quads_aligned(int form) const {
  return std::all_of(forms[form].begin(), forms[form].end(), [](int64_t stride) { return stride % 4 == 0; });
}

}  // namespace rekindle
