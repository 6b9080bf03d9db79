#include "driver/deferred_queue.h"

#include <gtest/gtest.h>

#include <future>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "fake_queue.h"

namespace rekindle {
namespace {

struct FakeKernel final : driver::Kernel {
  std::string binary() const override { return {}; }
};

struct Listener final : driver::Sender {
  void report_lost_launch(const std::exception& cause) override { heard.emplace_back(cause.what()); }
  std::vector<std::string> heard;
};

struct DeferredQueueTest : testing::Test {
  void start(const std::function<void(int)>& on_launch) {
    auto inner = std::make_unique<FakeQueue>();
    inner->on_launch = [=](const driver::Arguments& arguments) {
      on_launch(*static_cast<const int*>(arguments.parameters));
    };
    queue = driver::defer_launches(std::move(inner));
  }
  void launch(int number) { launch(number, &sender); }
  void launch(int number, driver::Sender* from) {
    queue->launch(kernel, {}, {nullptr, 0, &number, sizeof number, from});
  }

  FakeKernel kernel;
  Listener sender;
  std::unique_ptr<driver::Queue> queue;
};

TEST_F(DeferredQueueTest, LaunchesKeepTheirOrderAndPrecedeOtherCalls) {
  std::vector<int> made, expected(5000);
  std::iota(expected.begin(), expected.end(), 0);
  start([&](int number) { made.push_back(number); });
  for (const int number : expected) {
    launch(number);
    if (number % 777 != 0) continue;
    queue->record(false);
    ASSERT_EQ(made.back(), number);
  }
  queue->finish();
  EXPECT_EQ(made, expected);
}

TEST_F(DeferredQueueTest, ASleepingWorkerWakesForALaunch) {
  std::promise<void> second;
  start([&](int number) {
    if (number == 2) second.set_value();
  });
  launch(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  launch(2);
  EXPECT_EQ(second.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  queue->finish();
}

TEST_F(DeferredQueueTest, AFailedLaunchIsToldToItsSenderAlone) {
  start([](int number) { require(number != 1, "the launch failed"); });
  Listener other;
  launch(1);
  launch(2, &other);
  queue->finish();
  EXPECT_EQ(sender.heard, std::vector<std::string>{"the launch failed"});
  EXPECT_TRUE(other.heard.empty());
}

TEST_F(DeferredQueueTest, ALaunchWithoutASenderComesInOrderAndRaises) {
  std::vector<int> made;
  start([&](int number) { require(made.emplace_back(number) != 2, "the launch failed"); });
  launch(1);
  EXPECT_THROW(launch(2, nullptr), Error);
  EXPECT_EQ(made, (std::vector{1, 2}));
}

}  // namespace
}  // namespace rekindle
