// Lengths whose primes are at most 7 take Stockham passes. The others become a convolution, by Bluestein.
#include "ops/fft/fft.h"

#include "ops/copy/copy.h"
#include "ops/fft/pass.h"
#include "ops/pointwise/pointwise.h"
#include "runtime/scratch.h"

namespace rekindle::ops {
namespace {

using Radices = FixedVector<int64_t, 64>;

// Empty if the length has a larger prime.
std::optional<Radices> radices_of(int64_t length) {
  Radices radices;
  for (const int64_t radix : {7, 5, 3, 4, 2}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

View resized(View view, int dim, int64_t size) {
  view.sizes[dim] = size;
  return view;
}

// With a period of 2 n, a chirp is the root of k * k, and zero from n on. Its first `chirp` places count k
// from the start, and the others from the table's end.
struct Roots {
  const View& table;
  int64_t chirp;
  bool conjugated;
};

// One table or two.
void write_roots(Stream& stream, int64_t period, std::initializer_list<Roots> tables) {
  const Roots &first = *tables.begin(), &second = *(tables.end() - 1);
  Launch launch(stream, "ops/fft/roots.kernel", "roots_of_unity");
  launch.type("T", first.table.dtype).type("Real", real_part_of(first.table.dtype));
  launch.output("first", first.table).output("second", second.table).index("period", period);
  launch.indices("counts", {first.table.count(), second.table.count()})
      .indices("chirps", {first.chirp, second.chirp});
  launch.indices("conjugated", {first.conjugated ? 1 : 0, second.conjugated ? 1 : 0});
  const int64_t longest = std::max(first.table.count(), second.table.count());
  launch.run({ceil_div(longest, default_group_size), static_cast<int64_t>(tables.size())});
}

// Elements that are not neighbours coalesce only if a work group takes several lines.
int64_t largest_pass(const Fourier& whole, const View& in, int64_t capacity) {
  constexpr int64_t least_width = 8;
  return whole.length <= capacity && in.strides[whole.dim] == 1 ? capacity : capacity / least_width;
}

bool suits_registers(int64_t length) {
  return length >= FourierPass::least_in_registers && length == ceil_power_of_two(length);
}

// Of about equal size.
std::vector<Dims> passes_in_registers(const Fourier& whole, const View& in) {
  const int64_t bits = ceil_log2(whole.length), least_bits = ceil_log2(FourierPass::least_in_registers);
  const int64_t capacity = FourierPass::capacity_in_registers(complex_for(in.dtype));
  const int64_t count =
      std::min(ceil_div(bits, ceil_log2(largest_pass(whole, in, capacity))), bits / least_bits);
  std::vector<Dims> passes;
  for (int64_t pass = 0; pass < count; ++pass) passes.push_back({int64_t{1} << (bits + pass) / count});
  return passes;
}

std::vector<Dims> passes_in_local_memory(const Fourier& whole, const Radices& radices, const View& in) {
  const int64_t largest =
      largest_pass(whole, in, FourierPass::capacity_in_local_memory(complex_for(in.dtype)));
  std::vector<Dims> passes(1);
  for (const int64_t radix : radices) {
    if (product(passes.back()) * radix > largest) passes.emplace_back();
    passes.back().push_back(radix);
  }
  return passes;
}

void stockham(Stream& stream, const Fourier& whole, const Radices& radices, const View& out, const View& in) {
  const Dtype compute = complex_for(in.dtype);
  const bool in_registers = suits_registers(whole.length);
  const Scratch roots(stream, compute, {in_registers ? 0 : whole.length});
  if (!in_registers) write_roots(stream, whole.length, {{roots, 0, false}});
  const std::vector<Dims> passes =
      in_registers ? passes_in_registers(whole, in) : passes_in_local_memory(whole, radices, in);

  std::array<std::optional<Scratch>, 2> between;
  View source = in;
  int64_t done = 1;
  for (size_t number = 0; number < passes.size(); ++number) {
    const bool is_last = number + 1 == passes.size();
    std::optional<Scratch>& spare = between[number % 2];
    if (!is_last && !spare) spare.emplace(stream, compute, resized(in, whole.dim, whole.length).sizes);
    const View target = is_last || !spare ? out : View(*spare);
    const FourierPass pass{passes[number], done};
    in_registers ? pass.run_in_registers(stream, whole, target, source)
                 : pass.run_in_local_memory(stream, whole, target, source, roots);
    source = target;
    done *= product(pass.stages);
  }
}

void bluestein(Stream& stream, const Fourier& whole, const View& out, const View& in) {
  const auto [dim, length, inverse, scale] = whole;
  const Dtype compute = complex_for(in.dtype);
  const int64_t padded = ceil_power_of_two(2 * length - 1);
  const Scratch chirp(stream, compute, {padded}), filter(stream, compute, {padded});
  write_roots(stream, 2 * length, {{chirp, length, inverse}, {filter, length, !inverse}});
  Fourier{0, padded}.run(stream, filter, filter);

  const auto multiply = [&, dim = dim](const View& target, const View& source, View table) {
    static const Expression& times = expression("mul");
    table.sizes[0] = target.sizes[dim];
    while (table.rank() < target.rank() - dim) table = table.unsqueezed(1);
    Pointwise(times, compute)
        .output(target)
        .input(resized(source, dim, target.sizes[dim]))
        .input(table)
        .run(stream);
  };
  const Scratch work(stream, compute, resized(in, dim, padded).sizes);
  const View head = resized(work, dim, length);
  fill(stream, resized(work.shifted(length * work.strides[dim]), dim, padded - length), 0);
  const bool is_half = in.sizes[dim] < length;
  if (is_half)
    FourierPass{}.run_in_local_memory(stream, {dim, length}, head, in,
                                      chirp);  // with no stage, it only mirrors
  multiply(head, is_half ? head : in, chirp);
  Fourier{dim, padded}.run(stream, work, work);
  multiply(work, work, filter);
  Fourier{dim, padded, true, scale / static_cast<double>(padded)}.run(stream, work, work);
  multiply(out, work, chirp);
}

void transform_whole_lines(Stream& stream, const WholeLines& lines, const Fourier& whole, const View& out,
                           const View& in) {
  if (!lines.convolves) return lines.run(stream, whole, out, in, std::nullopt);
  const Dtype compute = complex_for(in.dtype);
  const Scratch chirp(stream, compute, {whole.length}), response(stream, compute, {lines.size});
  write_roots(stream, 2 * whole.length,
              {{chirp, whole.length, false}, {response, out.sizes[whole.dim], true}});
  Fourier{0, lines.size}.run(stream, response, response);
  lines.run(stream, whole, out, in, WholeLines::Chirps{chirp, response});
}

}  // namespace

void Fourier::run(Stream& stream, const View& out, const View& in) const {
  if (is_integer(in.dtype)) fail(ErrorKind::unsupported, "\"fft\" not implemented for '", in.dtype, "'");
  const int64_t given = in.sizes[dim];
  require(length > 0 && (given == length || given == length / 2 + 1) && out.sizes[dim] <= length &&
              resized(out, dim, given).sizes == in.sizes,
          "fft: a transform of length ", length, " cannot make the shape ", out.sizes, " from ", in.sizes);
  if (out.count() == 0) return;
  if (const auto lines = suits_registers(length) ? std::nullopt : WholeLines::plan(*this, out, in))
    return transform_whole_lines(stream, *lines, *this, out, in);
  const auto radices = radices_of(length);
  radices ? stockham(stream, *this, *radices, out, in) : bluestein(stream, *this, out, in);
}

}  // namespace rekindle::ops
