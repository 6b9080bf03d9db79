// The host's half of lanes.kernel, which eager and fused reductions share.
#pragma once

#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {

constexpr int64_t largest_state_bytes = 48;
constexpr int widest_group = 512;

// How the threads of one launch share the work.
struct Division {
  int64_t lanes = 1;   // threads for each output
  int64_t groups = 1;  // across the outputs
  int64_t splits = 1;  // across the reduced elements
  int64_t share = 0;   // reduced elements in each split
};

Division divide(int64_t outputs, int64_t length, bool columns, int64_t wanted_groups,
                int64_t quads_of_a_lane);

// A reduction's outputs, and the elements of each. The first form of both is the input that matters most.
struct Lanes {
  Walk kept, along;
  int groups_per_unit = 8;  // that fill the device
  int quads_of_a_lane = 4;  // where there are outputs enough; more if merging states is slow
  bool may_split = true;

  // Whether neighbouring outputs are neighbours in the input.
  bool columns() const {
    return kept.count() > 1 && std::abs(kept.forms[0].back()) < std::abs(along.forms[0].back());
  }
  const Walk& inner() const { return columns() ? kept : along; }
  bool has_quads(int form) const {
    return inner().has_quads(form) && (columns() ? along : kept).keeps_quads_aligned(form);
  }

  // `declare` adds the rest to each launch.
  template <class Declare>
  void run(Stream& stream, const char* file, const char* name, int64_t state_bytes,
           const Declare& declare) const {
    const int64_t count = kept.count(), length = along.count();
    const int64_t wanted_groups = int64_t{groups_per_unit} * stream.device().capabilities().compute_units;
    Division first = divide(count, length, columns(), wanted_groups, quads_of_a_lane);
    int threads = default_group_size;
    if (!may_split) {
      // A few long rows leave the device idle, so each takes a group that reads it all at once.
      const driver::Capabilities& can = stream.device().capabilities();
      const bool widens = count <= can.compute_units && length > 8 * threads && !columns() &&
                          widest_group * state_bytes <= can.local_memory &&
                          can.max_group_size >= widest_group && !stream.device().info().may_refuse_groups;
      if (widens) threads = widest_group;
      first = {widens ? threads : first.lanes, widens ? count : first.groups, 1, length};
    }
    const Scratch workspace(stream, Dtype::u8, {first.splits > 1 ? first.splits * count * state_bytes : 0});
    const auto launch = [&](const Division& division, int64_t elements, bool merging) {
      Launch pass(stream, file, name);
      declare(pass.group_size(threads));
      pass.define("COLUMNS", columns())
          .output("workspace", workspace)
          .walk("kept", kept)
          .walk("along", along);
      pass.index("outputs", count).index("length", elements).index("share", division.share);
      pass.scalar("lane_bits", Dtype::i32, ceil_log2(division.lanes)).flag("merging", merging);
      pass.run({division.groups, division.splits});
    };
    launch(first, length, false);
    if (first.splits == 1) return;
    Division merge = divide(count, first.splits, columns(), wanted_groups, quads_of_a_lane);
    merge.splits = 1;
    merge.share = first.splits;
    launch(merge, first.splits, true);
  }
};

}  // namespace rekindle::ops
