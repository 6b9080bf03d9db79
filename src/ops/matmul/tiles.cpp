#include "ops/matmul/tiles.h"

#include <cmath>

#include "base/integers.h"

namespace rekindle::ops {
namespace {

// Tuning results are positions in this table.
constexpr std::array<Tile, 13> tiles{{
    {128, 128, 8, 8, 8, 2, 0.90},
    {128, 128, 16, 8, 8, 2, 0.91},
    {128, 256, 8, 8, 16, 1, 0.92},
    {128, 128, 8, 8, 16, 2, 0.93},
    {128, 128, 8, 16, 8, 2, 0.92},
    {256, 128, 8, 16, 8, 1, 0.91},
    {128, 64, 8, 8, 8, 3, 0.80},
    {64, 128, 8, 8, 8, 3, 0.80},
    {64, 64, 16, 4, 8, 4, 0.62},
    {64, 64, 16, 4, 4, 2, 0.52},
    {32, 128, 16, 4, 8, 3, 0.52},
    {32, 32, 16, 4, 4, 8, 0.35},
    {32, 32, 16, 32, 32, 1, 0.10},
}};

// A CPU runs a group's threads one after another, so it gets groups of one thread, which need no barriers.
constexpr int processor_tile = tiles.size() - 1;
constexpr int most_candidates = 5;

bool fits(const Tile& tile, const Device& device, Dtype compute) {
  // A GPU's compiler would unroll the whole tile into one thread, which takes it a minute.
  if (tile.group_size() == 1 && !device.info().is_cpu) return false;
  const driver::Capabilities& can = device.capabilities();
  const int64_t bytes = size_of(computed_as(compute));
  const int64_t local_bytes = int64_t{2} * tile.depth * (tile.rows + tile.columns + 8) * bytes;
  const bool fits_registers =
      bytes == 4 || tile.group_size() == 1 || tile.thread_rows * tile.thread_columns * bytes <= 256;
  return tile.group_size() <= can.max_group_size && local_bytes <= can.local_memory && fits_registers;
}

int64_t tiles_in(const Tile& tile, const ProblemSize& size) {
  return size.batch * ceil_div(size.rows, tile.rows) * ceil_div(size.columns, tile.columns);
}

// In multiply-adds on the busiest compute unit.
double estimated_cost(const Device& device, const Tile& tile, const ProblemSize& size) {
  constexpr double steps_to_start_and_store = 40, threads_for_full_speed = 256;
  const int64_t splits = depth_splits(device, tile, size);
  const auto groups =
      static_cast<double>(ceil_div(tiles_in(tile, size) * splits, device.capabilities().compute_units));
  const double busy = std::min(1.0, std::sqrt(groups * tile.group_size() / threads_for_full_speed));
  const double steps =
      static_cast<double>(ceil_div(size.depth, splits)) + steps_to_start_and_store * (splits > 1 ? 2 : 1);
  return groups * tile.rows * tile.columns * steps / (tile.efficiency * busy);
}

}  // namespace

int tile_count() { return tiles.size(); }

const Tile& tile_at(int index) { return tiles.at(index); }

int64_t depth_splits(const Device& device, const Tile& tile, const ProblemSize& size) {
  const int64_t room =
      int64_t{device.capabilities().compute_units} * tile.resident_groups / tiles_in(tile, size);
  return std::clamp<int64_t>(std::min(room, size.depth / 64), 1, 1024);
}

Candidates promising_tiles(const Device& device, Dtype compute, const ProblemSize& size) {
  if (const int forced = Tuner::forced; forced >= 0 && fits(tile_at(forced), device, compute))
    return {forced};
  if (device.info().is_cpu && fits(tiles[processor_tile], device, compute)) return {processor_tile};
  std::array<double, tiles.size()> costs{};
  Candidates ranked;
  for (int i = 0; i < processor_tile; ++i) {
    if (!fits(tiles[i], device, compute)) continue;
    costs[i] = estimated_cost(device, tiles[i], size);
    ranked.push_back(i);
  }
  require(!ranked.empty(), device.info().name, " has too little local memory to multiply matrices of ",
          compute);
  std::sort(ranked.begin(), ranked.end(),
            [&](int a, int b) { return std::pair(costs[a], a) < std::pair(costs[b], b); });
  ranked.truncate(std::min(ranked.size(), most_candidates));
  return ranked;
}

}  // namespace rekindle::ops
