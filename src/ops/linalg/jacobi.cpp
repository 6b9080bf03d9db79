#include "ops/linalg/jacobi.h"

#include "ops/copy/copy.h"

namespace rekindle::ops {
namespace {

constexpr int threads = 64;

int64_t capacity_for(const View& a) { return (18 << 10) / size_of(a.dtype); }

// For the matrix, its rotations and its values. An odd number spreads the teams over the banks.
int64_t room_for(const View& a, int64_t left_columns) {
  return ((left_columns + columns_of(a)) * (rows_of(a) | 1) + columns_of(a)) | 1;
}

void rotate(Stream& stream, bool hermitian, const View& a, const View& values,
            const std::optional<SingularVectors>& vectors, const View& info) {
  const auto& [left, right] = vectors.value_or(SingularVectors{a, a});
  const int64_t room = room_for(a, columns_of(left));
  const int64_t teams = std::min(threads / ceil_div(columns_of(a), 2), capacity_for(a) / room);
  fill(stream, info, 0);
  Launch launch =
      matrix_launch(stream, "ops/linalg/jacobi.kernel", hermitian ? "jacobi_eigenpairs" : "jacobi_svd", a);
  launch.group_size(threads).define("HERMITIAN", hermitian).define("CAPACITY", capacity_for(a));
  launch.output("values", values).indices("values_strides", values.strides).output("info", info);
  launch.output("left", left).indices("left_strides", left.strides).index("left_columns", columns_of(left));
  launch.output("right", right)
      .indices("right_strides", right.strides)
      .flag("wants_vectors", vectors.has_value());
  launch.work(64.0 * static_cast<double>(a.count() * columns_of(a)));
  launch.index("room", room).index("teams", teams).run({ceil_div(a.sizes[0], teams)});
}

}  // namespace

// The host is quicker with a few matrices.
bool suits_jacobi(const View& a) {
  constexpr int64_t least_batch = 16;
  return a.sizes[0] >= least_batch && a.count() > 0 && room_for(a, rows_of(a)) <= capacity_for(a);
}

void jacobi_eigenpairs(Stream& stream, const View& a, const View& values, const std::optional<View>& vectors,
                       const View& info) {
  rotate(stream, true, a, values, vectors ? std::optional(SingularVectors{a, *vectors}) : std::nullopt, info);
}

void jacobi_svd(Stream& stream, const View& a, const View& values,
                const std::optional<SingularVectors>& vectors, const View& info) {
  rotate(stream, false, a, values, vectors, info);
}

}  // namespace rekindle::ops
