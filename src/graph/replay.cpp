#include "graph/replay.h"

#include <utility>

#include "base/settings.h"
#include "ops/convolution/methods.h"
#include "runtime/counters.h"
#include "runtime/device.h"
#include "runtime/trace.h"
#include "runtime/tuner.h"
#include "vendor/flags.h"

namespace rekindle::graph {
namespace {

// All that an operator's launches depend on, besides its tensors.
Key circumstances_of(Stream& stream) {
  const vendor::Flags flags = vendor::read_flags.load()();
  Key key;
  key.add(reinterpret_cast<uintptr_t>(&stream)).add(stream.recording() != nullptr ? 1 : 0);
  for (const bool flag : {stream.device().tuner().enabled(), flags.tf32_products, flags.tf32_convolutions,
                          flags.convolutions, flags.benchmark, flags.deterministic})
    key.add(flag ? 1 : 0);
  key.add(static_cast<int>(flags.half_sums)).add(static_cast<int>(flags.bfloat16_sums));
  return key.add(Tuner::forced).add(ops::forced_method).add(vendor::forced);
}

}  // namespace

Replay::Run::Run(Replay& replay, Stream& stream, size_t buffers, RunStep run_step)
    : replay_(replay),
      lock_(replay.mutex_, std::try_to_lock),
      stream_(stream),
      run_step_(std::move(run_step)) {
  if (!lock_ || !settings().replay) return;
  const Key now = circumstances_of(stream);
  if (!std::equal(now.begin(), now.end(), replay.circumstances_.begin(), replay.circumstances_.end())) {
    replay.circumstances_.assign(now.begin(), now.end());
    replay.runs_ = 0;
    replay.lists_.clear();
    replay.batch_.reset();
  }
  const auto is_plain = [](const std::optional<LaunchList>& list) { return !list; };
  if (const uint64_t revision = stream.device().tuner().revision();
      std::exchange(replay.tuner_revision_, revision) != revision &&
      std::any_of(replay.lists_.begin(), replay.lists_.end(), is_plain))
    replay.runs_ = std::min(replay.runs_, 1);
  replay.runs_ = std::min(replay.runs_ + 1, 3);
  if (replay.runs_ == 2) {
    for (size_t buffer = 0; buffer < buffers; ++buffer)
      stand_ins_.push_back(LaunchList::stand_in(static_cast<int>(buffer)));
  }
  // A profiler times each launch.
  is_in_batch_ = replay.runs_ == 3 && !trace::is_on && stream.queue().begin_batch(replay.batch_);
}

Replay::Run::~Run() {
  if (is_in_batch_) counters.batched_launches += stream_.queue().end_batch();
}

void Replay::Run::step(size_t step, Stream& stream, const std::vector<Address>& addresses) {
  if (lock_ && &stream == &stream_) {
    auto& lists = replay_.lists_;
    if (!stand_ins_.empty()) {
      lists.resize(step + 1);
      lists[step] = LaunchList::prepare(stream, [&] { run_step_(step, stream, stand_ins_); });
    }
    if (step < lists.size()) {
      if (const auto& list = lists[step]; list && list->run(stream, addresses)) return;
    }
  }
  run_step_(step, stream, addresses);
}

}  // namespace rekindle::graph
