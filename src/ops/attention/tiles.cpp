#include "ops/attention/tiles.h"

#include "ops/attention/operands.h"
#include "ops/matmul/matrix_units.h"
#include "runtime/tuner.h"

namespace rekindle::ops {
namespace {

using Pass = AttentionPass;
using Tile = AttentionTile;
constexpr int plain_tiles = 4;  // a forced candidate from this number on is one of matrix units
using Tiles = FixedVector<Tile, plain_tiles>;

struct PassKernel {
  const char *file, *name;
};

const PassKernel& kernel_of(Pass pass, const Tile& tile) {
  static constexpr std::array<PassKernel, 6> kernels{{
      {"ops/attention/forward.kernel", "attention"},
      {"ops/attention/key_gradients.kernel", "attention_key_gradients"},
      {"ops/attention/query_gradients.kernel", "attention_query_gradients"},
      {"ops/attention/matrix_units/forward.kernel", "attention"},
      {"ops/attention/matrix_units/gradients.kernel", "attention_key_gradients"},
      {"ops/attention/matrix_units/gradients.kernel", "attention_query_gradients"},
  }};
  return kernels.at(static_cast<int>(pass) + (tile.on_matrix_units ? 3 : 0));
}

// Of the sums that a pass keeps.
int64_t width_of(const Attention& job, Pass pass) {
  const int64_t key = job.key.sizes[3], value = job.value.sizes[3];
  const int64_t width = pass == Pass::forward ? value : pass == Pass::keys ? std::max(key, value) : key;
  return width <= 128 ? round_up(width, 32) : round_up(width, 64);
}

// For cards with 255 registers a thread, best first.
// Tiles of 4 by 8 beat those of 8 by 8 here: they leave registers for a third group.
Tiles large_tiles(Pass pass, int64_t width) {
  if (pass == Pass::queries) {
    if (width <= 32) return {{16, 8, 4, 4, 4, 16, 4}};
    if (width <= 64) return {{8, 16, 8, 4, 4, 16, 4}};
    if (width <= 96) return {{16, 8, 4, 4, 12, 16, 4}};
    return {{16, 16, 4, 4, static_cast<int>(width / 16), width <= 128 ? 16 : 8, 2}};
  }
  const int crowded = pass == Pass::keys ? 2 : 3;
  if (width <= 32) return {{16, 8, 4, 8, 4, 16, 3}, {16, 8, 4, 8, 4, 8, 4}};
  if (width <= 64) return {{16, 8, 4, 8, 8, 16, 3}, {8, 16, 8, 4, 4, 8, 3}, {16, 16, 4, 4, 4, 8, 2}};
  if (width <= 96) return {{16, 8, 4, 8, 12, 16, crowded}, {16, 8, 4, 8, 12, 8, crowded}};
  if (width <= 128) return {{8, 16, 8, 4, 8, 16, 2}, {8, 16, 4, 4, 8, 16, 3}};
  const int thread_width = static_cast<int>(width / 16);
  return {{8, 16, 4, 4, thread_width, 16, 2}, {8, 16, 4, 4, thread_width, 8, 2}};
}

int64_t fragment_width(const Attention& job) {
  return round_up(std::max(job.key.sizes[3], job.value.sizes[3]), 16);
}

// Four warps, each with one or two strips of rows, best first. A V100's fragments take twice the registers.
Tiles matrix_tiles(Pass pass, int width) {
  const auto tile = [&](int strips, int columns, int resident_groups) {
    return Tile{64,  2, strips, columns / 2, width / 2, 16, resident_groups, pass == Pass::keys && width > 80,
                true};
  };
  if (pass != Pass::forward) return {tile(1, 32, 2)};
  if (width <= 48) return {tile(2, 64, 2), tile(1, 64, 3), tile(2, 32, 3)};
  if (width <= 64) return {tile(2, 32, 2), tile(1, 64, 3), tile(2, 64, 2)};
  if (width <= 96) return {tile(1, 64, 2), tile(1, 32, 3)};
  return {tile(1, 32, 2)};
}

// Roughly, and at most the 255 that a compiler can give.
int registers_of(Pass pass, const Tile& tile) {
  const int scores = pass == Pass::queries ? 0 : tile.thread_columns;
  const int sums = pass == Pass::keys && !tile.sums_apart ? 2 * tile.thread_width : tile.thread_width;
  return std::min(255, 40 + 2 * tile.thread_rows * (scores + sums));
}

// It takes under 16 KiB of local memory, so that three groups fit a Kepler unit.
Tile small_tile(const Device& device, Pass pass, int64_t width) {
  Tile tile = width <= 32 ? Tile{16, 8, 4, 4, 4, 8, 3} : Tile{8, 16, 4, 4, 4, 8, 3};
  tile.sums_apart =
      pass == Pass::keys && registers_of(pass, tile) > device.capabilities().unit.thread_registers;
  return tile;
}

// In floats, as products.kernel lays them out.
int chunk_size(Pass pass, const Tile& tile) {
  const auto steps_of = [&](int size) { return tile.depth * (size + 5); };
  if (pass == Pass::queries) return steps_of(tile.rows()) + steps_of(tile.width());
  const int maxima = pass == Pass::forward ? tile.column_threads * (tile.rows() + 8) : 0;
  return std::max({steps_of(tile.rows()) + steps_of(tile.columns()), steps_of(tile.width()), maxima});
}

int64_t local_bytes(Pass pass, const Tile& tile) {
  if (tile.on_matrix_units) {
    const int staging = pass == Pass::forward ? tile.columns() + 8 : 3 * tile.columns();
    return int64_t{4} * (tile.columns() * (tile.width() + 8) + tile.row_threads * staging);
  }
  const int weights = pass == Pass::queries ? 0 : tile.columns() * (tile.rows() + 5);
  return int64_t{4} * (weights + 2 * chunk_size(pass, tile));
}

int64_t resident_groups(const Device& device, Pass pass, const Tile& tile) {
  return std::clamp<int64_t>(device.capabilities().unit.local_memory / local_bytes(pass, tile), 1,
                             tile.resident_groups);
}

// All that the device can run, with the small one last. Tuning results are positions in this list.
Tiles tiles_for(const Device& device, Pass pass, int64_t width) {
  Tiles all = large_tiles(pass, width), runnable;
  all.push_back(small_tile(device, pass, width));
  for (const Tile& tile : all) {
    if (tile.group_size() <= device.capabilities().max_group_size &&
        local_bytes(pass, tile) <= device.capabilities().local_memory)
      runnable.push_back(tile);
  }
  if (runnable.empty())
    fail(ErrorKind::unsupported, device.info().name, " has too little local memory for fused attention. ",
         "Choose SDPBackend.MATH with torch.nn.attention.sdpa_kernel.");
  return runnable;
}

// The small tile and those that stay in registers. The first also has all the groups that it is meant for.
Candidates promising(const Device& device, Pass pass, const Tiles& tiles) {
  const int small = tiles.size() - 1;
  Candidates candidates;
  if (tiles[0].on_matrix_units) {
    for (int i = 0; i <= small; ++i) candidates.push_back(i);
    return candidates;
  }
  for (int i = 0; i < small; ++i) {
    if (registers_of(pass, tiles[i]) <= device.capabilities().unit.thread_registers) candidates.push_back(i);
  }
  candidates.push_back(small);
  std::stable_partition(candidates.begin(), candidates.end(), [&](int i) {
    return i == small || resident_groups(device, pass, tiles[i]) == tiles[i].resident_groups;
  });
  return candidates;
}

}  // namespace

bool suits_matrix_units(const Device& device, const Attention& job, Pass pass) {
  const int64_t width = fragment_width(job);
  return may_multiply_fragments(device, job.query.dtype) &&
         (Tuner::forced < 0 || Tuner::forced >= plain_tiles) &&
         width <= (pass == Pass::forward ? 160 : 128) && has_quads(job.query) && has_quads(job.key) &&
         has_quads(job.value) &&
         local_bytes(pass, matrix_tiles(pass, static_cast<int>(width))[0]) <=
             device.capabilities().local_memory;
}

AttentionDivision::AttentionDivision(Stream& stream, const Attention& job, Pass pass, int64_t queries,
                                     const Tile& tile)
    : stream_(stream),
      job_(job),
      pass_(pass),
      tile_(tile),
      heads_(pass == Pass::keys ? job.all_heads() / job.sharing() : job.all_heads()),
      room_(int64_t{stream.device().capabilities().compute_units} *
            resident_groups(stream.device(), pass, tile)),
      slices_(tile.on_matrix_units ? 1 : ceil_div(width_of(job, pass), tile.width())) {
  const int64_t groups = slices_ * heads_ * ceil_div(pass == Pass::keys ? job.keys() : queries, tile.rows());
  const int64_t steps = pass == Pass::keys ? ceil_div(queries, tile.columns()) * job.sharing()
                                           : ceil_div(job.keys_seen(job.queries()), tile.columns());
  splits_ = job.sequences ? 1 : std::clamp<int64_t>(std::min(room_ / groups, steps / 2), 1, 1024);
}

Launch AttentionDivision::launch() const {
  Launch launch(stream_, kernel_of(pass_, tile_).file, kernel_of(pass_, tile_).name);
  launch.group_size(tile_.group_size(), tile_.resident_groups);
  launch.define("ROW_THREADS", tile_.row_threads).define("COLUMN_THREADS", tile_.column_threads);
  launch.define("THREAD_ROWS", tile_.thread_rows).define("THREAD_COLUMNS", tile_.thread_columns);
  launch.define("THREAD_WIDTH", tile_.thread_width).define("DEPTH", tile_.depth);
  if (tile_.on_matrix_units) {
    declare_matrix_units(launch, stream_.device(), job_.query.dtype);
    launch.flag("mask_quads", job_.mask && job_.mask->sizes.back() == job_.keys() && has_quads(*job_.mask));
    return launch;
  }
  launch.define("CHUNK_SIZE", chunk_size(pass_, tile_)).define("IN_SLICES", slices_ > 1);
  launch.define("WHOLE_CHUNKS",
                job_.key.sizes[3] % tile_.depth == 0 && job_.value.sizes[3] % tile_.depth == 0);
  return launch;
}

void AttentionDivision::run(Launch& launch, int64_t rows) const {
  // Causal blocks differ in length. A band has enough heads for the short ones to fill in behind the long
  // ones, and few enough to stay in the cache.
  if (job_.sequences) rows = pass_ == Pass::keys ? job_.keys() : job_.queries();
  const int64_t blocks =
      job_.sequences ? rows / tile_.rows() + job_.sequences->spans.sizes[0] : ceil_div(rows, tile_.rows());
  const int64_t band =
      job_.causal ? ceil_div(heads_, std::max<int64_t>(heads_ * blocks / (2 * room_), 1)) : 1;
  launch.index("all_heads", heads_).index("blocks", blocks).index("band", band).index("splits", splits_);
  const int64_t columns = pass_ == Pass::keys ? job_.most_queries() * job_.sharing() : job_.most_keys();
  launch.work(4.0 * static_cast<double>(heads_ * rows * columns * tile_.width() * slices_));
  launch.run({heads_ * blocks, splits_, slices_});
}

AttentionDivision divide_attention(Stream& stream, const Attention& job, Pass pass, int64_t queries,
                                   const std::function<void(const AttentionDivision&)>& trial) {
  Device& device = stream.device();
  const bool on_units = suits_matrix_units(device, job, pass);
  const int64_t width = on_units ? fragment_width(job) : width_of(job, pass);
  const auto with = [&](const Tile& tile) { return AttentionDivision(stream, job, pass, queries, tile); };
  if (device.info().runs_threads_in_turn && Tuner::forced < 0)
    return with({1, 1, 16, 16, width <= 64 ? 64 : max_attention_width, 8, 1});

  const Tiles tiles = on_units ? matrix_tiles(pass, static_cast<int>(width)) : tiles_for(device, pass, width);
  if (const int forced = Tuner::forced; forced >= 0)
    return with(tiles[std::min(on_units ? forced - plain_tiles : forced, tiles.size() - 1)]);
  const Candidates candidates = promising(device, pass, tiles);
  const double worth_tuning = Tuner::least_work * 10 / 3;  // multiply-adds of one product
  const double work = static_cast<double>(job.query.count()) * static_cast<double>(job.most_keys());
  if (work < worth_tuning || !device.tuner().enabled()) return with(tiles[candidates[0]]);

  ShapeClass shape_class{{}, {job.all_heads(), job.queries(), job.keys()}};
  shape_class.kind.add(static_cast<uint64_t>(job.query.dtype)).add(width).add(static_cast<uint64_t>(pass));
  shape_class.kind.add(job.causal).add(job.mask.has_value()).add(job.dropout > 0);
  if (job.sequences) shape_class.kind.add(ceil_log2(job.most_keys()));
  const auto plan = [&] { return [&](int tile) { trial(with(tiles[tile])); }; };
  return with(tiles[device.tuner().choose(
      stream, kernel_of(pass, tiles[0]).file, shape_class, [&] { return candidates; }, plan)]);
}

}  // namespace rekindle::ops
