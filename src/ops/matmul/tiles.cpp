#include "ops/matmul/tiles.h"

#include <cmath>

#include "base/integers.h"
#include "runtime/workspace.h"

namespace rekindle::ops {
namespace {

// Tuning results are positions in this table.
constexpr std::array<Tile, 22> tiles{{
    {128, 128, 8, 8, 8, 2, 150, 0.90},        {128, 128, 16, 8, 8, 2, 200, 0.91},
    {128, 256, 8, 8, 16, 1, 240, 0.92},       {128, 128, 8, 8, 16, 2, 240, 0.93},
    {128, 64, 8, 8, 8, 3, 170, 0.80},         {64, 128, 8, 8, 8, 3, 170, 0.80},
    {64, 64, 16, 4, 8, 4, 200, 0.62},         {128, 32, 16, 8, 4, 3, 200, 0.52},
    {32, 128, 16, 4, 8, 3, 200, 0.52},        {32, 32, 16, 4, 4, 8, 150, 0.35},
    {64, 64, 8, 4, 8, 4, 94, 0.55},           {64, 64, 16, 4, 4, 2, 63, 0.45},
    {128, 64, 8, 8, 8, 2, 170, 0.70},  // for wide numbers
    {128, 128, 32, 16, 8, 2, 250, 5.0, true}, {128, 64, 32, 8, 8, 3, 168, 4.0, true},
    {64, 128, 32, 8, 8, 3, 168, 4.0, true},   {64, 64, 64, 8, 4, 3, 168, 3.0, true},
    {128, 32, 32, 8, 4, 3, 168, 2.2, true},   {32, 128, 32, 8, 4, 3, 168, 2.2, true},
    {32, 32, 64, 4, 2, 4, 96, 1.3, true},     {32, 32, 8, 4, 4, 8, 63, 0.30},
    {32, 32, 16, 32, 32, 1, 0, 0.10},
}};

// A group of one thread needs no barriers.
constexpr int processor_tile = tiles.size() - 1;
constexpr int deep_small_tile = 9, leanest_tile = processor_tile - 1, small_matrix_tile = leanest_tile - 1;
constexpr int most_candidates = 4;
constexpr int few_registers = 96;

bool are_halves(Dtype factors) { return factors != computed_as(factors); }

int leanest_for(Dtype factors) { return are_halves(factors) ? small_matrix_tile : leanest_tile; }

int64_t local_bytes(const Tile& tile, Dtype factors) {
  if (tile.on_matrix_units) {
    const auto size = [&](int width) { return width * tile.depth + 8 * std::max(width, tile.depth); };
    return int64_t{4} * (size(tile.rows) + size(tile.columns));
  }
  return int64_t{2} * tile.depth * (tile.rows + tile.columns + 8) * size_of(computed_as(factors));
}

// Over what a thread of the device can keep.
double register_pressure(const Tile& tile, const Device& device, Dtype factors) {
  const int64_t numbers =
      tile.thread_rows * tile.thread_columns + 2 * (tile.thread_rows + tile.thread_columns);
  const int64_t words = size_of(computed_as(factors)) / 4;
  // With no multiply-add of integers, a compiler keeps their products too.
  const int64_t needed = tile.registers + numbers * (is_integer(factors) ? words : words - 1);
  return static_cast<double>(std::min<int64_t>(needed, 255)) / device.capabilities().unit.thread_registers;
}

bool can_run(const Tile& tile, const Device& device, Dtype factors) {
  // A GPU's compiler would unroll the whole tile into one thread, which takes it a minute.
  if (tile.group_size() == 1 && !device.info().runs_threads_in_turn) return false;
  if (tile.on_matrix_units != are_halves(factors)) return false;
  const driver::Capabilities& can = device.capabilities();
  const int64_t bytes = size_of(computed_as(factors));
  const bool has_all_registers = tile.group_size() * tile.resident_groups <= 256 &&
                                 can.unit.thread_registers >= 255 && !is_integer(factors);
  const bool has_few_sums = bytes == 4 || tile.group_size() == 1 ||
                            tile.thread_rows * tile.thread_columns * bytes <= (has_all_registers ? 512 : 256);
  return tile.group_size() <= can.max_group_size && local_bytes(tile, factors) <= can.local_memory &&
         has_few_sums;
}

// With no more groups than a compute unit's local memory holds.
Tile as_resident(Tile tile, const Device& device, Dtype factors) {
  const int64_t room = device.capabilities().unit.local_memory / local_bytes(tile, factors);
  tile.resident_groups = static_cast<int>(std::clamp<int64_t>(room, 1, tile.resident_groups));
  return tile;
}

// What a compute unit spends on `groups` blocks of the given depth.
double cost_of_groups(const Tile& tile, int64_t groups, int64_t depth) {
  constexpr double threads_for_full_speed = 256;
  const double steps_to_start_and_store = tile.on_matrix_units ? 160 : 40;
  const auto slowdown = [&](int64_t together) {
    return std::max(1.0,
                    std::sqrt(threads_for_full_speed / static_cast<double>(together * tile.group_size())));
  };
  const int64_t last = groups % tile.resident_groups;
  const double weighted = static_cast<double>(groups - last) * slowdown(tile.resident_groups) +
                          (last > 0 ? static_cast<double>(last) * slowdown(last) : 0);
  return weighted * tile.rows * tile.columns * (static_cast<double>(depth) + steps_to_start_and_store) /
         tile.efficiency;
}

}  // namespace

int tile_count() { return tiles.size(); }

const Tile& tile_at(int index) { return tiles.at(index); }

Schedule schedule_for(const Device& device, const Tile& chosen, Dtype factors, const ProblemSize& size) {
  const Tile tile = as_resident(chosen, device, factors);
  constexpr int64_t least_share = 64;
  constexpr double cost_of_a_launch = 7e5, cost_to_merge_an_element = 50;
  const int64_t units = device.capabilities().compute_units, slots = units * tile.resident_groups;
  Schedule best{ceil_div(size.rows, tile.rows), ceil_div(size.columns, tile.columns), 0};
  const int64_t blocks = best.whole_blocks = size.batch * best.row_blocks * best.column_blocks;
  best.cost = cost_of_groups(tile, ceil_div(blocks, units), size.depth);
  if (size.depth < 2 * least_share) return best;

  const int64_t block_size = int64_t{tile.rows} * tile.columns;
  const int64_t most_parts = workspace_limit(device) / (block_size * size_of(computed_as(factors)));
  // Whole blocks come in full waves: a device that has room for more may put two of them on one unit.
  const int64_t whole = blocks / slots * slots, rest = blocks - whole;
  const double whole_cost = cost_of_groups(tile, whole / units, size.depth);
  for (int64_t waves = 1; rest > 0 && waves <= tile.resident_groups + 4; ++waves) {
    const int64_t wanted = std::min(std::min(waves * units, most_parts) / rest, size.depth / least_share);
    if (wanted < 2) continue;
    const int64_t share = round_up(ceil_div(size.depth, wanted), tile.depth);
    const int64_t splits = ceil_div(size.depth, share), groups = ceil_div(rest * splits, units);
    const double cost = whole_cost + cost_of_groups(tile, groups, share) + cost_of_a_launch +
                        cost_to_merge_an_element * static_cast<double>(groups * block_size);
    if (cost < best.cost) best = {best.row_blocks, best.column_blocks, whole, rest, splits, share, cost};
    if (wanted == size.depth / least_share) break;
  }
  return best;
}

int small_tile(const Device& device, Dtype factors) {
  const Tile& deep = tiles[deep_small_tile];
  return register_pressure(deep, device, factors) <= 1 && can_run(deep, device, factors)
             ? deep_small_tile
             : leanest_for(factors);
}

Candidates fitting_tiles(const Device& device, Dtype factors) {
  constexpr double may_still_win = 1.5;
  Candidates fitting;
  for (int i = 0; i < processor_tile; ++i) {
    const bool is_lean =
        i == leanest_for(factors) || register_pressure(tiles[i], device, factors) <= may_still_win;
    if (is_lean && can_run(tiles[i], device, factors)) fitting.push_back(i);
  }
  if (fitting.empty())
    fail(ErrorKind::unsupported, device.info().name, " has too little local memory to multiply matrices of ",
         factors);
  return fitting;
}

Candidates promising_tiles(const Device& device, Dtype factors, const ProblemSize& size, uint32_t compiled) {
  const int forced = Tuner::forced;
  // One tile serves all products that are too small to tune, so that their shapes compile nothing.
  const int fixed = forced >= 0                          ? forced
                    : device.info().runs_threads_in_turn ? processor_tile
                    : size.work() < Tuner::least_work    ? small_tile(device, factors)
                                                         : -1;
  if (fixed >= 0 && can_run(tile_at(fixed), device, factors)) return {fixed};
  std::array<double, tiles.size()> costs{};
  Candidates ranked = fitting_tiles(device, factors);
  constexpr double worth_a_compile = 1.12;
  for (const int i : ranked) {
    costs[i] = schedule_for(device, tiles[i], factors, size).cost;
    if ((compiled >> i & 1) != 0) costs[i] /= worth_a_compile;
  }
  std::sort(ranked.begin(), ranked.end(),
            [&](int a, int b) { return std::pair(costs[a], a) < std::pair(costs[b], b); });

  const auto best_that = [&](const auto& holds) {
    const auto found = std::find_if(ranked.begin(), ranked.end(), [&](int i) { return holds(tiles[i]); });
    return found != ranked.end() ? *found : leanest_for(factors);
  };
  Candidates promising{
      best_that([&](const Tile& tile) { return register_pressure(tile, device, factors) <= 1; })};
  const auto add = [&](int i) {
    if (std::count(promising.begin(), promising.end(), i) == 0) promising.push_back(i);
  };
  constexpr double hopeless = 1.4;  // times the default's cost
  for (const int i : ranked) {
    if (promising.size() < most_candidates && costs[i] <= hopeless * costs[promising[0]]) add(i);
  }
  // What we believe of the registers may be wrong: a driver's compiler is not the one that we checked with.
  const int least = std::min(few_registers, tiles[promising[0]].registers - 1);
  add(best_that([&](const Tile& tile) {
    return tile.registers <= std::max(least, tiles[leanest_for(factors)].registers);
  }));
  constexpr double milliseconds_of_a_unit = 0x1p28;  // in multiply-adds
  if (size.work() <= milliseconds_of_a_unit * device.capabilities().compute_units)
    promising.stopgap = small_tile(device, factors);
  return promising;
}

}  // namespace rekindle::ops
