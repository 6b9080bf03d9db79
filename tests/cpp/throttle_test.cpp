#include <gtest/gtest.h>

#include "disguised.h"
#include "fake_queue.h"
#include "runtime/submission.h"

namespace rekindle {
namespace {

// Its work ends only when the host waits for it.
struct StalledQueue final : FakeQueue {
  std::shared_ptr<driver::Event> record(bool timed) override {
    FakeQueue::record(timed);
    marks.emplace_back(last_event, launches);
    return last_event;
  }
  int unfinished() const {
    int finished = 0;
    for (const auto& [event, before] : marks) finished = event->finished ? before : finished;
    return launches - finished;
  }

  int launches = 0;
  std::vector<std::pair<std::shared_ptr<FakeEvent>, int>> marks;
};

struct StalledCard final : Disguised {
  explicit StalledCard(bool has_deadline) : Disguised(0) {
    claims.capabilities.queue_deadline = has_deadline;
  }
  std::unique_ptr<driver::Queue> create_queue() override {
    auto made = std::make_unique<StalledQueue>();
    queue = made.get();
    return made;
  }

  StalledQueue* queue = nullptr;
};

struct NoKernel final : driver::Kernel {
  std::string binary() const override { return {}; }
};

// Each is a quarter of a batch.
int most_unfinished_of_100_launches(bool has_deadline) {
  const auto card = std::make_shared<StalledCard>(has_deadline);
  Stream& stream = stream_of(card);
  StalledQueue& queue = *card->queue;
  queue.on_launch = [&](const driver::Arguments&) { ++queue.launches; };
  NoKernel kernel;
  const double work = work_per_compute_unit * stream.device().capabilities().compute_units / 4;
  const Submission job{&kernel, {}, "stalled", 0, -1, {}, 4, false, work, nullptr};
  int most = 0;
  for (int i = 0; i < 100; ++i) {
    job.send(stream, {nullptr, 0, nullptr, 0});
    most = std::max(most, queue.unfinished());
  }
  return most;
}

TEST(Throttle, KeepsTheHostAFewBatchesAhead) {
  EXPECT_EQ(most_unfinished_of_100_launches(true), 4 * Throttle::most_batches - 1);
}

TEST(Throttle, LeavesOtherDevicesAlone) { EXPECT_EQ(most_unfinished_of_100_launches(false), 100); }

}  // namespace
}  // namespace rekindle
