#include <gtest/gtest.h>

#include "base/error.h"
#include "disguised.h"
#include "fake_queue.h"
#include "runtime/backlog.h"
#include "runtime/scratch.h"

namespace rekindle {
namespace {

[[noreturn]] void lose() { fail(ErrorKind::lost, "lost"); }

struct LostEvent final : driver::Event {
  bool done() override { lose(); }
  void wait() override { lose(); }
  double milliseconds_since(driver::Event&) override { lose(); }
};

struct LostQueue final : FakeQueue {
  std::shared_ptr<driver::Event> record(bool) override { return std::make_shared<LostEvent>(); }
  void finish() override {
    if (is_lost) lose();
  }

  bool is_lost = false;
};

struct LostCard final : Disguised {
  LostCard() : Disguised(0) {}
  std::unique_ptr<driver::Queue> create_queue() override {
    auto made = std::make_unique<LostQueue>();
    queue = made.get();
    return made;
  }

  LostQueue* queue = nullptr;
};

TEST(LostDevice, ShortAndLongWaitsRaiseAndTensorsCanBeFreed) {
  const auto card = std::make_shared<LostCard>();
  Stream& stream = stream_of(card);
  Allocator& allocator = stream.device().allocator();
  {
    const Scratch number(stream, Dtype::f32, {1});
    card->queue->is_lost = true;
    for (const int64_t queued : {int64_t{0}, int64_t{1} << 50}) {
      float value = 0;
      add_backlog(stream, queued);
      EXPECT_ANY_THROW(stream.synchronize());
      EXPECT_ANY_THROW(stream.download(&value, number.address, sizeof value));
      EXPECT_ANY_THROW(Event(stream, false).wait());
    }
  }
  EXPECT_EQ(allocator.statistics().allocated.bytes.all.current, 0);
  EXPECT_ANY_THROW(allocator.release_cache());
}

}  // namespace
}  // namespace rekindle
