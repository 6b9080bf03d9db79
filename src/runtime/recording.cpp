#include "runtime/recording.h"

#include <cstring>

#include "base/settings.h"
#include "runtime/counters.h"
#include "runtime/device.h"
#include "runtime/trace.h"

namespace rekindle {

Recording::Recording(Stream& stream, uint64_t pool) : device_(stream.device()), pool_(pool) {
  require(stream.recording() == nullptr, "This stream is already being recorded into a graph");
  stream.synchronize();
  join(stream);
}

Recording::~Recording() {
  if (in_bad_fork()) return;
  release_streams();
  try {
    for (Stream* stream : replaying_) stream->finish();  // the memory may go back to the driver next
  } catch (const std::exception& error) {
    device_.report_failure(message_of(error));
  }
}

void Recording::join(Stream& stream) {
  if (stream.recording() == this) return;
  if (&stream.device() != &device_) refuse("makes another device wait");
  refuse(stream, "joins the work of two graphs");
  const std::lock_guard lock(mutex_);
  recorded_.push_back(&stream);
  device_.allocator().set_private_pool(stream.queue(), pool_);
  stream.recording_ = this;
}

void Recording::release_streams() {
  is_open_ = false;
  for (Stream* stream : recorded_) {
    stream->recording_ = nullptr;
    device_.allocator().set_private_pool(stream->queue(), 0);
  }
  recorded_.clear();
}

void Recording::end() {
  std::unique_lock lock(mutex_);
  release_streams();
  lock.unlock();
  for (Step& step : steps_) {
    if (const auto late = std::move(step.submission.late)) step.submission.kernel = &late->awaited();
  }
}

// A stream's placeholder has no shared owner, and is never freed.
void Recording::keep_segment(const driver::Buffer& buffer) { kept_.insert(buffer.weak_from_this().lock()); }

void Recording::add(const Submission& submission, const driver::Arguments& arguments, Draw draw) {
  const auto* bytes = static_cast<const unsigned char*>(arguments.parameters);
  const std::lock_guard lock(mutex_);
  steps_.push_back({nullptr,
                    submission,
                    {arguments.buffers, arguments.buffers + arguments.buffer_count},
                    {bytes, bytes + arguments.parameter_bytes},
                    std::move(draw)});
  for (const driver::Location& place : steps_.back().buffers) keep_segment(*place.buffer);
}

void Recording::add(std::function<void(Stream&)> work, const std::vector<Address>& memory) {
  const std::lock_guard lock(mutex_);
  for (const Address address : memory) keep_segment(*resolve(address, device_.index()).buffer);
  steps_.push_back({std::move(work)});
}

void Recording::before_each_replay(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  preparations_.push_back(std::move(job));
}

void Recording::keep_alive(std::shared_ptr<const void> object) {
  const std::lock_guard lock(mutex_);
  kept_.insert(std::move(object));
}

void Recording::replay(Stream& stream) {
  require(!is_open_, "A graph cannot be replayed before its capture has ended");
  refuse(stream, "replays another graph");
  const std::lock_guard lock(mutex_);
  replaying_.insert(&stream);
  for (const auto& prepare : preparations_) prepare();
  // A profiler times each launch.
  const bool is_in_batch = settings().replay && !trace::is_on && stream.queue().begin_batch(batch_);
  const std::shared_ptr<void> ending(nullptr, [&](void*) {
    if (is_in_batch) counters.batched_launches += stream.queue().end_batch();
  });
  for (Step& step : steps_) {
    if (step.work) {
      step.work(stream);
      continue;
    }
    if (const RandomState* state = step.draw.state.get()) {
      const std::array<uint64_t, 2> words{state->seed, state->offset};
      std::memcpy(&step.parameters[step.draw.at], words.data(), sizeof words);
    }
    step.submission.send(stream, {step.buffers.data(), static_cast<int>(step.buffers.size()),
                                  step.parameters.data(), step.parameters.size()});
  }
}

void Recording::refuse(const char* deed) {
  const auto name_operator = name_current_operator.load();
  const std::string name = name_operator != nullptr ? name_operator() : "";
  fail(ErrorKind::runtime, name.empty() ? "This call" : name, " cannot be recorded into a graph, because it ",
       deed, ". Move it out of the capture.");
}

}  // namespace rekindle
