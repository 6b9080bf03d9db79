#include "runtime/rehearsal.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "base/recovery.h"
#include "base/thread.h"
#include "runtime/waiting.h"

namespace rekindle {
namespace {

struct Pool {
  std::mutex mutex;
  std::condition_variable finished;
  using Compiles = std::list<std::pair<uint64_t, std::function<void()>>>;
  Compiles waiting, set_aside;
  std::unordered_set<uint64_t> seen;
  unsigned workers = 0;

  // The caller holds the lock.
  void hire() {
    static const unsigned most_workers = std::clamp(std::thread::hardware_concurrency(), 2U, 16U) - 1;
    for (size_t wanted = waiting.size(); wanted > 0 && workers < most_workers; --wanted, ++workers)
      os::start_thread([this] { work(); });
  }

  void work() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      const std::function<void()> compile = std::move(waiting.front().second);
      waiting.pop_front();
      lock.unlock();
      try {
        compile();
      } catch (const std::exception& error) {  // a launch that needs the kernel meets it again, and raises
        const auto* failure = dynamic_cast<const Failure*>(&error);
        count_recovery(failure != nullptr ? failure->kind() : ErrorKind::runtime);
      }
      lock.lock();
    }
    --workers;
    finished.notify_all();
  }
};

Pool& pool() {
  static Pool& only = *new Pool;  // workers may outlive static destructors
  return only;
}

}  // namespace

void Rehearsal::attempt(Need need, const std::function<void()>& job) {
  const Rehearsal rehearsal(need);
  rekindle::attempt({ErrorKind::out_of_memory, ErrorKind::unsupported}, job);
}

void Rehearsal::queue(uint64_t name, std::function<void()> compile) {
  const Need need = current_ != nullptr ? current_->need_ : Need::now;
  Pool& shared = pool();
  const std::lock_guard lock(shared.mutex);
  if (shared.seen.insert(name).second) shared.set_aside.emplace_back(name, std::move(compile));
  if (need == Need::perhaps) return;
  const auto move_from = [&](Pool::Compiles& list) {
    const auto entry =
        std::find_if(list.begin(), list.end(), [&](const auto& it) { return it.first == name; });
    if (entry != list.end())
      shared.waiting.splice(need == Need::now ? shared.waiting.begin() : shared.waiting.end(), list, entry);
  };
  if (need == Need::now) move_from(shared.waiting);
  move_from(shared.set_aside);
  shared.hire();
}

void Rehearsal::promote() {
  Pool& shared = pool();
  const std::lock_guard lock(shared.mutex);
  shared.waiting.splice(shared.waiting.end(), shared.set_aside);
  shared.hire();
}

void Rehearsal::finish() {
  Pool& shared = pool();
  Wait wait;
  for (bool idle = false; !idle;) {
    wait.check();
    std::unique_lock lock(shared.mutex);
    idle = shared.finished.wait_for(lock, Wait::check_period, [&] { return shared.workers == 0; });
  }
}

void Rehearsal::stop() noexcept {
  Pool& shared = pool();
  std::unique_lock lock(shared.mutex);
  shared.waiting.clear();
  shared.set_aside.clear();
  shared.seen.clear();
  shared.finished.wait(lock, [&] { return shared.workers == 0; });
}

}  // namespace rekindle
