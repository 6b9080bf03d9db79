#include "runtime/tuner.h"

#include <chrono>
#include <limits>

#include "base/digest.h"
#include "base/integers.h"
#include "base/recovery.h"
#include "base/settings.h"
#include "runtime/backlog.h"
#include "runtime/counters.h"
#include "runtime/disk_cache.h"
#include "runtime/kernel_cache.h"
#include "runtime/launch_list.h"
#include "runtime/rehearsal.h"
#include "runtime/waiting.h"

namespace rekindle {
namespace {

// Not "tuning", where older builds also stored candidates that they had not timed.
constexpr const char* cache_section = "winners";

thread_local int depth = 0;  // of trials: a candidate may have choices of its own

double seconds_per_run(Stream& stream, const Trial& trial, int candidate, int runs) {
  stream.queue().finish();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < runs; ++i) trial(candidate);
  stream.queue().finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

// The best of a few batches, each long enough to hide the cost of waiting for it.
double measure(Stream& stream, const Trial& trial, int candidate) {
  constexpr double batch_seconds = 2e-3, slow_seconds = 0.05;
  double best = seconds_per_run(stream, trial, candidate, 1);
  const int runs = static_cast<int>(std::clamp(batch_seconds / best, 1.0, 50.0));
  for (int batch = 0; batch < 3 && best < slow_seconds; ++batch) {
    best = std::min(best, seconds_per_run(stream, trial, candidate, runs));
  }
  return best;
}

void rehearse(Rehearsal::Need need, const Candidates& candidates, const Trial& trial) {
  for (const int candidate : candidates) Rehearsal::attempt(need, [&] { trial(candidate); });
}

// Negative if no candidate could be timed.
int fastest(Stream& stream, const Candidates& candidates, const Trial& trial) {
  Wait wait;
  rehearse(Rehearsal::Need::now, candidates, trial);
  Rehearsal::promote();  // the classes that came with this one will follow
  wait_for_backlog(stream);
  int winner = -1;
  double best = std::numeric_limits<double>::infinity();
  for (const int candidate : candidates) {
    wait.check();
    const auto time = [&] {
      {
        const ImmediateLaunches immediate;  // so that a refusal is known to be this candidate's
        trial(candidate);
      }
      if (const double seconds = measure(stream, trial, candidate); seconds < best) {
        best = seconds;
        winner = candidate;
      }
    };
    attempt({ErrorKind::unsupported, ErrorKind::out_of_memory, ErrorKind::compile, ErrorKind::refused,
             ErrorKind::library},
            time);
    wait.count_as_preparing();
  }
  return winner;
}

}  // namespace

bool Tuner::enabled() const {
  const auto must_repeat = deterministic.load();
  return settings().tune && !info_.is_cpu && !(must_repeat != nullptr && must_repeat());
}

int Tuner::Choice::keep_timed(int candidate) {
  disk_cache::write(cache_section, disk_key, std::to_string(candidate));
  return winner = candidate;
}

void Tuner::Choice::meet(const Dims& exact) {
  Key key;
  for (const int64_t size : exact) key.add(size);
  for (std::atomic<uint64_t>& known : sizes) {
    if (known == 0) known = key.hash();
    if (known == key.hash()) return;
  }
  varies = true;
}

Tuner::Choice& Tuner::choice_for(const char* kernel_file, const ShapeClass& shape_class) {
  Key key = shape_class.kind;
  key.add(generation_);
  for (const int64_t size : shape_class.sizes) key.add(ceil_log2(size));
  return *choices_.get(key.add(reinterpret_cast<uintptr_t>(kernel_file)), [&] {
    auto choice = std::make_unique<Choice>();
    choice->kind_is_hot = &hot_kinds_.get(Key(shape_class.kind).add(reinterpret_cast<uintptr_t>(kernel_file)),
                                          [] { return false; });
    choice->disk_key = concat(REKINDLE_VERSION, "\n", info_.name, "\n", info_.toolchain, "\n",
                              settings().profile, "\n", digest(expanded_file(kernel_file)));
    for (const uint64_t* word = key.begin(); word + 1 != key.end(); ++word)
      choice->disk_key += concat(" ", *word);
    if (generation_ > 0) return choice;
    if (const auto stored = disk_cache::read(cache_section, choice->disk_key))
      choice->winner = std::stoi(*stored);
    return choice;
  });
}

// A new class takes the winner of a neighbour whose sizes vary, if the two differ in one large size. That may
// cost some speed, but a program whose sizes drift no longer pauses.
int Tuner::known_winner(Choice& choice, const char* kernel_file, const ShapeClass& shape_class) {
  constexpr int64_t large = 512;
  if (!choice.varies) choice.meet(shape_class.sizes);
  if (const int winner = choice.winner; winner >= 0) return winner;
  for (int d = 0; d < shape_class.sizes.size(); ++d) {
    const int64_t size = ceil_power_of_two(shape_class.sizes[d]);
    for (const int64_t other : {size * 2, size / 2, size * 4, size / 4}) {
      if (std::min(size, other) < large) continue;
      ShapeClass near = shape_class;
      near.sizes[d] = other;
      const Choice& neighbour = choice_for(kernel_file, near);
      if (!neighbour.varies || neighbour.winner < 0) continue;
      choice.varies = true;
      return choice.use_untimed(neighbour.winner);
    }
  }
  return -1;
}

bool Tuner::turns_hot(Choice& choice) {
  constexpr int very_often = 100;
  // The candidates of a hot kind are compiled, and sizes that drift should have their pauses early.
  if (depth > 0 || generation_ > 0 || *choice.kind_is_hot) return true;
  if (opener_ == &choice) end_round();
  if (choice.cold_uses++ > 0) return choice.first_round != round_ || choice.cold_uses > very_often;
  choice.first_round = round_;
  if (opener_ == nullptr) opener_ = &choice;
  return false;
}

int Tuner::decide(Stream& stream, Choice& choice, const Candidates& candidates,
                  const std::function<Trial()>& plan) {
  if (candidates.size() == 1) return choice.use_untimed(candidates[0]);
  LaunchList::refuse_preparation();
  if (Rehearsal::is_on()) {
    rehearse(depth > 0 ? Rehearsal::Need::now : Rehearsal::Need::perhaps, candidates, plan());
    return depth > 0 ? candidates[0] : candidates.while_cold();
  }
  if (stream.recording() != nullptr) return candidates[0];
  const std::lock_guard lock(timing_);
  if (choice.winner >= 0) return choice.winner;
  if (!turns_hot(choice)) {
    if (choice.cold_uses == 1 && info_.compiles_in_parallel)
      attempt({ErrorKind::out_of_memory}, [&] { rehearse(Rehearsal::Need::perhaps, candidates, plan()); });
    return candidates.while_cold();
  }
  *choice.kind_is_hot = true;
  ++revision_;
  if (depth == 0 && !budget_.has_time()) return choice.use_untimed(candidates[0]);
  int winner = -1;
  ++counters.tunings;
  ++depth;
  const std::shared_ptr<void> ending(nullptr, [this](void*) {
    if (--depth == 0) budget_.charge();
  });
  // The job itself does not need the trial's scratch.
  attempt({ErrorKind::out_of_memory}, [&] { winner = fastest(stream, candidates, plan()); });
  return winner >= 0 ? choice.keep_timed(winner) : choice.use_untimed(candidates[0]);
}

}  // namespace rekindle
