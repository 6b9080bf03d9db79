#include "ops/fft/pass.h"

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

constexpr int most_stages = 7;

Dims split_at(Dims values, int dim, int64_t outer, int64_t inner) {
  values[dim] = outer;
  values.push_back(inner);
  return values;
}

// The short transforms of a pass, with the forms of lines.kernel.
class Lines : public Walk {
 public:
  Lines(const Fourier& whole, int64_t size, int64_t done, const View& out, const View& in)
      : Walk(split_at(in.sizes, whole.dim, whole.length / size / done, done)),
        whole_(whole),
        out_(out),
        in_(in),
        gap_(whole.length / size),
        done_(done) {
    const int dim = whole.dim;
    const int64_t in_step = in.strides[dim], out_step = out.strides[dim];
    const Dims zeros = Dims::filled(in.rank(), 0);
    add(split_at(in.strides, dim, done * in_step, in_step));
    add(split_at(out.strides, dim, done * size * out_step, out_step));
    add(split_at(zeros, dim, done, 1))
        .add(split_at(zeros, dim, done * size, 1))
        .add(split_at(zeros, dim, 0, 1));
    sort().coalesce();
    loads_along = count() == 1 || std::abs(gap_ * in_step) <= std::abs(forms[0].back());
    stores_along = count() == 1 || std::abs(done * out_step) <= std::abs(forms[1].back());
  }

  void declare(Launch& launch) const {
    const int dim = whole_.dim;
    const Dtype compute = complex_for(in_.dtype);
    launch.type("T", compute).type("Real", real_part_of(compute)).input("input", in_).output("output", out_);
    launch.walk("lines", *this).index("line_count", count()).index("length", whole_.length);
    launch.index("gap", gap_).index("done", done_).indices("steps", {in_.strides[dim], out_.strides[dim]});
    launch.indices("lengths", {in_.sizes[dim], out_.sizes[dim]}).flag("inverse", whole_.inverse);
    launch.scalar("scale", real_part_of(compute), done_ == gap_ ? whole_.scale : 1.0);
  }

  // Whether a line's elements are closer in memory than neighbouring lines.
  bool loads_along, stores_along;

 private:
  const Fourier& whole_;
  const View &out_, &in_;
  int64_t gap_, done_;
};

// Odd ones first, whose strides meet every bank. Empty if the size has a larger prime.
Dims radices_for_whole_lines(int64_t size) {
  Dims radices;
  for (const int64_t radix : {13, 11, 7, 5, 3, 8, 4, 2}) {
    for (; size % radix == 0 && radices.size() < most_stages; size /= radix) radices.push_back(radix);
  }
  return size == 1 ? radices : Dims{};
}

int64_t lines_of_a_group(int64_t size, const View& in) {
  return std::clamp<int64_t>(FourierPass::capacity_in_local_memory(complex_for(in.dtype)) / size, 1,
                             default_group_size);
}

}  // namespace

std::optional<WholeLines> WholeLines::plan(const Fourier& whole, const View& out, const View& in) {
  constexpr int64_t least_count = 1 << 16, least_width = 4, most_bytes = 24 << 10;
  const int64_t length = whole.length, given = in.sizes[whole.dim], wanted = out.sizes[whole.dim];
  if (in.count() / given * length < least_count || length < 3) return std::nullopt;
  WholeLines lines{length, false, false};
  if (length % 2 == 0 && !is_complex(in.dtype) && given == length && wanted <= length / 2 + 1)
    lines = {length / 2, true, false};
  if (radices_for_whole_lines(lines.size).empty()) {
    const int64_t least = length + wanted - 1, padded = ceil_power_of_two(least);
    lines = {padded / 4 * 3 >= least ? padded / 4 * 3 : padded, false, true};
  }
  const bool coalesces = in.strides[whole.dim] == 1 || lines_of_a_group(lines.size, in) >= least_width;
  if (lines.size * size_of(complex_for(in.dtype)) > most_bytes || !coalesces) return std::nullopt;
  return lines;
}

void WholeLines::run(Stream& stream, const Fourier& whole, const View& out, const View& in,
                     const std::optional<Chirps>& chirps) const {
  constexpr std::array<const char*, most_stages> names{"R0", "R1", "R2", "R3", "R4", "R5", "R6"};
  const Lines lines(whole, whole.length, 1, out, in);
  const Dims radices = radices_for_whole_lines(size);
  const int64_t width = lines_of_a_group(size, in);
  Launch launch(stream, "ops/fft/whole_lines.kernel", "fft");
  lines.declare(launch.define("SIZE", size).define("WIDTH", width).define("PAIRED", is_paired));
  for (int stage = 0; stage < most_stages; ++stage)
    launch.define(names[stage], stage < radices.size() ? radices[stage] : 1);
  if (chirps) launch.read_only("chirp", chirps->chirp).read_only("response", chirps->response);
  launch.flag("loads_along", lines.loads_along).flag("stores_along", lines.stores_along);
  launch.run({ceil_div(lines.count(), width)});
}

void FourierPass::run_in_local_memory(Stream& stream, const Fourier& whole, const View& out, const View& in,
                                      const View& roots) const {
  const int64_t size = product(stages);
  const Lines lines(whole, size, done, out, in);
  const int64_t capacity = capacity_in_local_memory(roots.dtype), pitch = size | 1;
  const int64_t width = std::min({capacity / size, int64_t{default_group_size}, lines.count()});
  // Neighbouring threads take neighbours in memory: of one line, or of neighbouring lines.
  const auto block_walk = [&](const Dims& digits, bool along) {
    Walk walk(Dims::filled(most_stages + 1, 1));
    Dims line = Dims::filled(walk.rank(), 0), index = line, place = line;
    const int across = along ? 0 : most_stages;
    walk.sizes[across] = width;
    line[across] = 1;
    place[across] = pitch;
    int64_t weight = 1;
    for (int digit = 0, d = most_stages - (along ? 0 : 1); digit < digits.size(); ++digit, --d) {
      walk.sizes[d] = digits[digit];
      index[d] = weight;
      weight *= digits[digit];
      place[d] = size / weight;
    }
    walk.add(line).add(index).add(place).coalesce();
    while (walk.rank() <= most_stages / 2 + 1) {  // so that one kernel serves all ranks
      walk.sizes.insert(0, 1);
      for (Dims& form : walk.forms) form.insert(0, 0);
    }
    return walk;
  };
  Dims padded = stages;
  while (padded.size() < most_stages) padded.push_back(1);

  Launch launch(stream, "ops/fft/local_pass.kernel", "fft");
  launch.define("CAPACITY", capacity);
  lines.declare(launch.input("roots", roots));
  launch.walk("loading", block_walk({size}, lines.loads_along));
  launch.walk("storing", block_walk(stages, lines.stores_along));
  launch.indices("radices", padded).index("stages", stages.size());
  launch.index("width", width)
      .index("size", size)
      .index("pitch", pitch)
      .run({ceil_div(lines.count(), width)});
}

void FourierPass::run_in_registers(Stream& stream, const Fourier& whole, const View& out,
                                   const View& in) const {
  const int64_t size = product(stages), capacity = capacity_in_registers(complex_for(in.dtype));
  const bool is_paired = size == whole.length && size >= 2 * least_in_registers && !is_complex(in.dtype) &&
                         in.sizes[whole.dim] == size && out.sizes[whole.dim] == size / 2 + 1;
  const int64_t points = is_paired ? size / 2 : size;
  const Lines lines(whole, size, done, out, in);
  Launch launch(stream, "ops/fft/register_pass.kernel", "fft");
  lines.declare(launch.group_size(static_cast<int>(capacity / 16), 3).define("SIZE", points));
  launch.define("PAIRED", is_paired)
      .flag("loads_along", lines.loads_along)
      .flag("stores_along", lines.stores_along);
  launch.run({ceil_div(lines.count(), capacity / points)});
}

}  // namespace rekindle::ops
