#pragma once

#include <optional>

#include "runtime/stream.h"
#include "runtime/view.h"

namespace rekindle::ops {

// What a search answers: the first or last place where the query could be inserted, or whether it is there.
enum class Search { left, right, present, absent };

// Bisects the last dimension of `sorted` for each query, which has the same dtype. `sorted` is one row for
// all queries, or has a row for each row of them. If given, `order` lists the positions of each row in sorted
// order.
void search(Stream& stream, Search kind, const View& answers, const View& queries, const View& sorted,
            const std::optional<View>& order = std::nullopt);

}  // namespace rekindle::ops
