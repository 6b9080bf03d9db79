#include "ops/resample/resample.h"

#include "ops/copy/copy.h"
#include "ops/pooling/pooling.h"
#include "runtime/launch.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

constexpr const char* kernel_file = "ops/resample/resample.kernel";

Dims last(const Dims& values, int count) { return {values.end() - count, values.end()}; }

// With `copies`, each written element is one that is read, bit for bit.
void run_elements(Launch& launch, Pass pass, int rank, bool copies, const View& written, const View& read) {
  const int leading = written.rank() - rank;
  require(leading >= 0 && read.rank() == written.rank() &&
              std::equal(read.sizes.begin(), read.sizes.begin() + leading, written.sizes.begin()),
          "the shapes ", written.sizes, " and ", read.sizes, " must agree in all but their last ", rank,
          " dimensions");
  Dims leading_strides = read.strides;
  std::fill(leading_strides.begin() + leading, leading_strides.end(), 0);
  // A thread's planes lie `gap` apart in the longest leading dimension.
  constexpr int64_t most_planes = 4, fills_a_device = 1 << 19;
  const auto longest = static_cast<int>(std::max_element(read.sizes.begin(), read.sizes.begin() + leading) -
                                        read.sizes.begin());
  const bool shares = leading > 0 && written.count() >= fills_a_device;
  const int64_t length = shares ? read.sizes[longest] : 1, gap = ceil_div(length, most_planes),
                planes = ceil_div(length, gap);
  Walk walk(written.sizes);
  walk.add(written.strides).add(leading_strides);
  if (shares) walk.sizes[longest] = gap;
  shares ? walk.add_coordinate(longest) : walk.add(Dims::filled(written.rank(), 0));
  launch.define("PLANES", most_planes);
  launch.scalar("planes", Dtype::i32, planes).index("full_planes", length - (planes - 1) * gap);
  launch.indices("plane_steps",
                 shares ? Dims{gap * written.strides[longest], gap * read.strides[longest]} : Dims{0, 0});
  for (int d = leading; d < written.rank(); ++d) walk.add_coordinate(d);
  walk.sort().coalesce();

  const bool backward = pass == Pass::backward;
  const Dtype compute = copies || is_integer(read.dtype) ? Dtype::f32 : computed_as(read.dtype);
  launch.define("RANK", rank)
      .define("BACKWARD", backward)
      .define("COPIES", copies)
      .type("T", compute)
      .type("Real", real_part_of(compute));
  launch.output("written", copies ? as_bits(written) : written).input("read", copies ? as_bits(read) : read);
  launch.indices("inputs", last((backward ? written : read).sizes, rank))
      .indices("outputs", last((backward ? read : written).sizes, rank));
  launch.indices("read_strides", last(read.strides, rank))
      .walk("elements", walk)
      .index("count", walk.count())
      .run_threads(walk.count());
}

// Inputs for each output, rounded as PyTorch rounds it.
template <class Real>
double step_for(int64_t inputs, int64_t outputs, bool align_corners, std::optional<double> factor) {
  if (align_corners) return outputs > 1 ? static_cast<Real>(inputs - 1) / static_cast<Real>(outputs - 1) : 0;
  return factor.value_or(0) > 0 ? static_cast<Real>(1 / *factor)
                                : static_cast<Real>(inputs) / static_cast<Real>(outputs);
}

using Mode = Interpolation::Mode;
using Convention = Interpolation::Convention;

bool is_antialiased(Mode mode) {
  return mode == Mode::antialiased_linear || mode == Mode::antialiased_cubic || mode == Mode::lanczos;
}

// Of the two kernels that PyTorch's CPU has for the nearest modes, this one moves all channels of a pixel at
// once. It finds them in float for every dtype.
bool moves_whole_pixels(Convention convention, Pass pass, const Dims& outputs) {
  constexpr int64_t small_image = 128;
  return convention != Convention::torch || pass == Pass::backward ||
         (outputs.size() == 2 && outputs[0] + outputs[1] <= small_image);
}

// For each dimension, how often each input is simply repeated, whatever the factor, or 0 if it is sampled.
// A factor that is not whole can still keep or double a size, and each of PyTorch's CPU kernels has its own
// shortcuts for that, even the two passes of one mode.
Dims repeats_of(const Interpolation& job, Pass pass, Dtype dtype, const Dims& inputs, const Dims& outputs) {
  const bool forward = pass == Pass::forward;
  const bool repeats_pixels = job.mode == Mode::nearest && moves_whole_pixels(job.convention, pass, outputs);
  const bool skips_kept_dimensions = repeats_pixels || job.mode == Mode::linear ||
                                     (forward && is_antialiased(job.mode)) ||
                                     (job.mode == Mode::cubic && dtype == Dtype::u8);
  const bool skips_kept_image = job.mode == Mode::area || (job.mode == Mode::cubic && !forward);
  Dims repeats;
  for (int d = 0; d < inputs.size(); ++d) {
    const bool kept = skips_kept_dimensions ? inputs[d] == outputs[d] : skips_kept_image && inputs == outputs;
    repeats.push_back(kept ? 1 : repeats_pixels && 2 * inputs[d] == outputs[d] ? 2 : 0);
  }
  return repeats;
}

int taps_of(Mode mode) {
  switch (mode) {  // clang-format off
    case Mode::linear: case Mode::antialiased_linear: return 2;
    case Mode::cubic: case Mode::antialiased_cubic: return 4;
    case Mode::lanczos: return 6;
    default: return 1;
  }  // clang-format on
}

void require_one_dtype(const View& written, const View& read) {
  require(written.dtype == read.dtype, "expected scalar type ", written.dtype, " but found ", read.dtype);
}

// As every U-Net does. A copy, or sums of 2 x 2 blocks, need no arithmetic on places.
void double_pixels(Stream& stream, Pass pass, View written, View read) {
  if (pass == Pass::backward) {
    Pooling sums;
    sums.rank = 2;
    sums.window = sums.stride = {2, 2};
    sums.padding = {0, 0};
    sums.dilation = {1, 1};
    sums.divisor = 1;
    return sums.forward(stream, written, read, std::nullopt);
  }
  for (const int d : {read.rank() - 1, read.rank() - 2}) {
    written.sizes[d] = read.sizes[d];
    written.sizes.insert(d + 1, 2);
    written.strides.insert(d + 1, written.strides[d]);
    written.strides[d] *= 2;
    read = read.unsqueezed(d + 1);
  }
  copy(stream, written, read);
}

void interpolate(Stream& stream, const Interpolation& job, Pass pass, const View& written, const View& read) {
  const Mode mode = job.mode;
  const int rank = job.factors.size();
  const Dims inputs = last((pass == Pass::forward ? read : written).sizes, rank),
             outputs = last((pass == Pass::forward ? written : read).sizes, rank),
             repeats = repeats_of(job, pass, read.dtype, inputs, outputs);
  const bool nearest = mode == Mode::nearest || mode == Mode::nearest_exact,
             by_pixels = nearest && moves_whole_pixels(job.convention, pass, outputs),
             precise = read.dtype == Dtype::f64 && !by_pixels;
  FixedVector<Scalar, 3> steps;
  for (int d = 0; d < rank; ++d) {
    steps.push_back(repeats[d] > 0
                        ? 1.0 / static_cast<double>(repeats[d])
                        : (precise ? step_for<double> : step_for<float>)(inputs[d], outputs[d],
                                                                         job.align_corners, job.factors[d]));
  }
  const auto doubles = [&](int d) {
    return outputs[d] == 2 * inputs[d] && steps[d].real() == 0.5 && outputs[d] < 1 << 22;
  };
  if (mode == Mode::nearest && rank == 2 && doubles(0) && doubles(1))
    return double_pixels(stream, pass, written, read);
  Launch launch(stream, kernel_file, pass == Pass::backward ? "interpolate_backward" : "interpolate");
  const Dtype step = precise ? Dtype::f64 : Dtype::f32;
  launch.type("Step", step).scalars("steps", step, steps.begin(), rank);
  if (mode == Mode::area) {
    require(pass == Pass::forward, "area interpolation has no gradient");
    const bool grows =
        std::any_of(steps.begin(), steps.end(), [](const Scalar& step) { return step.real() < 1; });
    launch.library("ops/resample/area.kernel").flag("grows", grows);
  } else {
    launch.library("ops/resample/interpolation.kernel").define("ANTIALIASED", is_antialiased(mode));
    launch.indices("repeats", repeats).flag("skips_weightless", job.convention == Convention::tensorflow);
    // PyTorch's other kernel finds the center as linear interpolation does, and then rounds it.
    launch.flag("rounds_center", mode == Mode::nearest_exact && !by_pixels && !precise);
    launch.define("TAPS", taps_of(mode)).flag("from_centers", mode != Mode::nearest && !job.align_corners);
  }
  run_elements(launch, pass, rank, nearest && pass == Pass::forward, written, read);
}

// A wide filter costs the sum of its sides this way, and not their product. Down the columns the reads
// coalesce, so that pass takes the larger image. Bytes go as on the CPU: along the rows first, and clipped in
// between.
void interpolate_in_turn(Stream& stream, const Interpolation& job, Pass pass, const View& written,
                         const View& read) {
  const int rank = job.factors.size(), last_dim = read.rank() - 1;
  const bool are_bytes = read.dtype == Dtype::u8,
             starts_outside = written.count() < read.count() && !are_bytes;
  std::array<std::optional<Scratch>, 2> between;
  View from = read;
  for (int turn = 0; turn < rank; ++turn) {
    const int side = starts_outside ? turn : rank - 1 - turn, dim = read.rank() - rank + side;
    Dims shape = from.sizes;
    shape[dim] = written.sizes[dim];
    const View to = turn + 1 == rank ? written
                                     : between[turn].emplace(
                                           stream, are_bytes ? Dtype::u8 : computed_as(read.dtype), shape);
    Interpolation along = job;
    along.factors = {job.factors[side]};
    interpolate(stream, along, pass, to.transposed(dim, last_dim), from.transposed(dim, last_dim));
    from = to;
  }
}

}  // namespace

void Padding::run(Stream& stream, Pass pass, const View& written, const View& read) const {
  require_one_dtype(written, read);
  if (pass == Pass::backward && is_integer(read.dtype))
    fail(ErrorKind::unsupported, "padding has no gradient in '", read.dtype, "'");
  Launch launch(stream, kernel_file, pass == Pass::backward ? "pad_backward" : "pad");
  launch.library("ops/resample/padding.kernel")
      .indices("before", before)
      .flag("reflects", mode == Mode::reflect);
  run_elements(launch, pass, before.size(), pass == Pass::forward, written, read);
}

void Interpolation::run(Stream& stream, Pass pass, const View& written, const View& read) const {
  if (!is_floating(read.dtype) && (read.dtype != Dtype::u8 || pass == Pass::backward)) {
    fail(ErrorKind::unsupported, "\"upsample\" not implemented for '", read.dtype, "'");
  }
  require_one_dtype(written, read);
  const bool filters_bytes = read.dtype == Dtype::u8 && taps_of(mode) > 1;
  const bool gathers_cubes =
      mode == Mode::linear && factors.size() == 3 && pass == Pass::backward && written.count() < read.count();
  if (read.rank() >= factors.size() &&
      (gathers_cubes || ((is_antialiased(mode) || filters_bytes) && factors.size() == 2)))
    return interpolate_in_turn(stream, *this, pass, written, read);
  interpolate(stream, *this, pass, written, read);
}

}  // namespace rekindle::ops
