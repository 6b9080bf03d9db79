#include "runtime/walk.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "ops/copy/copy.h"
#include "runtime/scratch.h"

namespace rekindle {
namespace {

std::vector<std::vector<int64_t>> offsets_of(const Walk& walk) {
  std::vector<std::vector<int64_t>> offsets(walk.count(), std::vector<int64_t>(walk.forms.size()));
  for (int64_t element = 0; element < walk.count(); ++element) {
    int64_t rest = element;
    for (int d = walk.rank() - 1; d >= 0; rest /= walk.sizes[d--]) {
      for (int f = 0; f < walk.forms.size(); ++f)
        offsets[element][f] += rest % walk.sizes[d] * walk.forms[f][d];
    }
  }
  return offsets;
}

// Strides that are often contiguous, and otherwise anything from -9 to 9.
Walk random_walk(std::mt19937& random) {
  Dims sizes;
  for (unsigned d = random() % 7; d > 0; --d) sizes.push_back(static_cast<int64_t>(1 + random() % 4));
  Walk walk(sizes);
  for (int form = 0; form < 2; ++form) {
    Dims strides = contiguous_strides(sizes);
    for (int64_t& stride : strides)
      stride = random() % 3 != 0 ? stride : static_cast<int64_t>(random() % 19) - 9;
    walk.add(strides);
  }
  return walk;
}

TEST(Walk, CoalescingKeepsEveryOffsetInOrder) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    const Walk walk = random_walk(random);
    ASSERT_EQ(offsets_of(Walk(walk).coalesce()), offsets_of(walk)) << walk.sizes;
  }
}

TEST(Walk, SortingVisitsTheSameOffsets) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Walk walk = random_walk(random);
    auto before = offsets_of(walk), after = offsets_of(Walk(walk).sort());
    std::sort(before.begin(), before.end());
    std::sort(after.begin(), after.end());
    ASSERT_EQ(after, before) << walk.sizes;
  }
}

TEST(Walk, AContiguousShapeBecomesOneRun) {
  const Dims sizes{3, 1, 4, 5};
  EXPECT_EQ(Walk(sizes).add(contiguous_strides(sizes)).coalesce().sizes, Dims{60});
}

// Negative strides too, which PyTorch's tensors cannot have.
TEST(Walk, KernelsFindTheSameOffsetsAsTheHost) {
  Stream& stream = device_at(0).stream();
  constexpr int middle = 8192;
  std::vector<int32_t> numbers(size_t{2} * middle);
  std::iota(numbers.begin(), numbers.end(), -middle);
  const Scratch source(stream, Dtype::i32, {int64_t{2} * middle});
  stream.upload(source.address, numbers.data(), source.count() * 4);
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Walk walk = random_walk(random);
    const Scratch gathered(stream, Dtype::i32, walk.sizes);
    ops::copy(stream, gathered, {source.shifted(middle).address, Dtype::i32, walk.sizes, walk.forms[0]});
    std::vector<int32_t> found(walk.count());
    stream.download(found.data(), gathered.address, walk.count() * 4);
    const auto expected = offsets_of(walk);
    for (size_t i = 0; i < found.size(); ++i)
      ASSERT_EQ(found[i], expected[i][0]) << walk.sizes << walk.forms[0];
  }
}

}  // namespace
}  // namespace rekindle
