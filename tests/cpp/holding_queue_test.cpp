#include <gtest/gtest.h>

#include <future>
#include <random>

#include "disguised.h"
#include "ops/copy/copy.h"
#include "runtime/scratch.h"
#include "runtime/submission.h"

namespace rekindle {
namespace {

// Its compiler waits until it is let go.
struct SlowDevice : Disguised {
  // The name is new in each run, so that the cache on disk does not know it.
  SlowDevice() : Disguised(0) {
    claims.name = concat(std::random_device{}(), std::random_device{}());
    claims.is_cpu = false;
  }

  std::unique_ptr<driver::Kernel> build(const driver::KernelSource& source) override {
    may_go.wait();
    if (fails) fail(ErrorKind::compile, "it does not compile");
    return Disguised::build(source);
  }

  std::promise<void> go;
  const std::shared_future<void> may_go = go.get_future();
  std::atomic<bool> fails{false};
};

struct HoldingQueueTest : testing::Test {
  std::array<uint16_t, 3> contents() {
    std::array<uint16_t, 3> values{};
    stream.download(values.data(), numbers.address, sizeof values);
    return values;
  }
  View at(int position) const {
    return View::contiguous(numbers.address + Address{2} * position, Dtype::u16, {1});
  }

  const std::shared_ptr<SlowDevice> device = std::make_shared<SlowDevice>();
  Stream& stream = stream_of(device);
  const Scratch numbers{stream, Dtype::u16, {3}};
};

TEST_F(HoldingQueueTest, TheHostRunsAheadOfACompileAndTheWorkKeepsItsOrder) {
  ops::fill(stream, numbers, 9);
  ops::fill(stream, at(0), 5);
  stream.copy(at(1).address, at(0).address, 2);
  ops::fill(stream, at(0), 7);
  device->go.set_value();
  EXPECT_EQ(contents(), (std::array<uint16_t, 3>{7, 5, 9}));
}

TEST_F(HoldingQueueTest, AKernelThatDoesNotCompileRaisesAtTheNextWaitAndIsTriedAgain) {
  device->fails = true;
  ops::fill(stream, numbers, 9);
  device->go.set_value();
  try {
    stream.synchronize();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::lost);
    EXPECT_NE(std::string(error.what()).find("it does not compile"), std::string::npos);
  }
  device->fails = false;
  ops::fill(stream, numbers, 4);
  EXPECT_EQ(contents(), (std::array<uint16_t, 3>{4, 4, 4}));
}

TEST_F(HoldingQueueTest, AnImmediateLaunchRaisesItself) {
  device->fails = true;
  device->go.set_value();
  const ImmediateLaunches immediate;
  EXPECT_THROW(ops::fill(stream, numbers, 9), Error);
}

}  // namespace
}  // namespace rekindle
