// Ways to put one group's code into another. They know nothing of order, which is the caller's to check.
#pragma once

#include "graph/fusion/group.h"

namespace rekindle::graph {

// One group with the code and the stores of both, if the consumer's `load` visits each element of the
// producer's `store` once. Empty if the consumer reads anything of the producer's at another point.
std::optional<Group> chained(const Group& producer, const Store& store, const Group& consumer,
                             const Access& load);

// The same for two groups whose spaces are equal.
std::optional<Group> side_by_side(const Group& first, const Group& second);

// The same for a reduction of rows, and a pointwise group that uses its results along those rows, as a norm
// does. Its `load` of the producer's `store` may take the rows in any order.
std::optional<Group> in_two_passes(const Group& producer, const Store& store, Group consumer,
                                   const Access& load);

// The consumer, computing the value of `store` itself instead of doing `load`, which may be any view of it.
std::optional<Group> recomputing(const Group& producer, const Store& store, const Group& consumer,
                                 const Access& load);

// Whether the access visits as many neighbouring elements as the space has points.
bool is_dense(const Dims& space, const Access& access);

}  // namespace rekindle::graph
