#include "runtime/ledger.h"

#include <algorithm>
#include <utility>

#include "runtime/device.h"

namespace rekindle {
namespace {

std::atomic<Ledger*> newest{nullptr};

}  // namespace

// Some programs start new threads in every step, so a new one takes over an old ledger.
struct Ledger::Tenancy {
  Tenancy() {
    for (ledger = newest; ledger != nullptr; ledger = ledger->older_) {
      if (!ledger->has_thread_ && ledger->is_settled() && !ledger->has_thread_.exchange(true)) {
        ledger->end_round();
        return;
      }
    }
    ledger = new Ledger;
    for (ledger->older_ = newest; !newest.compare_exchange_weak(ledger->older_, ledger);) {
    }
  }
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  ~Tenancy() { ledger->has_thread_ = false; }

  Ledger* ledger = nullptr;
};

Ledger& Ledger::of_this_thread() {
  thread_local const Tenancy tenancy;
  return *tenancy.ledger;
}

Ledger& Ledger::current() {
  const auto find = find_client.load(std::memory_order_relaxed);
  Ledger* const client = find != nullptr ? find() : nullptr;
  return client != nullptr ? *client : of_this_thread();
}

bool Ledger::several_exist() {
  const Ledger* const last = newest;
  return last != nullptr && last->older_ != nullptr;
}

std::vector<FaultSlot*> Ledger::slots() {
  const std::lock_guard lock(mutex_);
  std::vector<FaultSlot*> all;
  all.reserve(accounts_.size());
  for (const auto& [stream, account] : accounts_) all.push_back(account.slot);
  return all;
}

bool Ledger::is_settled() {
  for (FaultSlot* slot : slots()) {
    if (slot->is_open()) return false;
  }
  const std::lock_guard lock(mutex_);
  return lost_launch_.empty();
}

driver::Location Ledger::fault_record(Stream& stream) {
  std::unique_lock lock(mutex_);
  if (const auto found = accounts_.find(&stream); found != accounts_.end())
    return found->second.slot->location();
  lock.unlock();
  FaultSlot& made = stream.add_fault_slot();
  lock.lock();
  return accounts_.try_emplace(&stream, Account{&made}).first->second.slot->location();
}

void Ledger::expect_fault(Stream& stream) {
  std::unique_lock lock(mutex_);
  Account& account = accounts_.at(&stream);
  account.is_marked = false;
  lock.unlock();
  account.slot->expect();
}

void Ledger::report_lost_launch(const std::exception& cause) {
  const std::lock_guard lock(mutex_);
  if (lost_launch_.empty()) lost_launch_ = message_of(cause);
}

void Ledger::depend_on(const Origin& origin) {
  if (origin.ledger == nullptr || origin.ledger == this || origin.ledger->round_ != origin.round) return;
  const std::lock_guard lock(mutex_);
  sources_[origin.ledger] = origin.round;
}

std::vector<Ledger*> Ledger::with_sources() {
  std::vector<Ledger*> all{this};
  for (Ledger* other = newest; other != nullptr; other = other->older_) {
    if (!other->has_thread_ && other != this) all.push_back(other);
  }
  for (size_t next = 0; next < all.size(); ++next) {
    Ledger& known = *all[next];
    const std::lock_guard lock(known.mutex_);
    for (const auto& [source, round] : known.sources_) {
      if (source->round_ == round && std::count(all.begin(), all.end(), source) == 0) all.push_back(source);
    }
  }
  return all;
}

void Ledger::raise_lost_launch() {
  std::unique_lock lock(mutex_);
  if (lost_launch_.empty()) return;
  const std::string cause = std::exchange(lost_launch_, {});
  lock.unlock();
  fail(ErrorKind::lost,
       "An earlier GPU operation did not run, so its result and all that was computed from it ",
       "are not valid. ", cause);
}

void Ledger::raise_own() {
  std::optional<FaultRecord> first;
  for (FaultSlot* slot : slots()) {
    const std::optional<FaultRecord> fault = slot->take();
    if (!first) first = fault;
  }
  raise_lost_launch();  // first, since stale memory may be what the kernel met
  if (first) raise_fault(*first);
}

void Ledger::raise_errors() {
  for (Ledger* ledger : with_sources()) ledger->raise_own();
}

void Ledger::end_round() {
  ++round_;
  const std::lock_guard lock(mutex_);
  sources_.clear();
}

std::vector<Event> Ledger::mark_expected_faults() {
  std::vector<std::pair<Stream*, FaultSlot*>> unmarked;
  for (Ledger* ledger : with_sources()) {
    const std::lock_guard lock(ledger->mutex_);
    for (auto& [stream, account] : ledger->accounts_) {
      if (!std::exchange(account.is_marked, true)) unmarked.emplace_back(stream, account.slot);
    }
  }
  std::vector<Event> marks;
  for (const auto& [stream, slot] : unmarked) {
    if (slot->is_open()) marks.emplace_back(*stream, false);
  }
  return marks;
}

void Ledger::raise_any_lost_launch() {
  for (Ledger* ledger = newest; ledger != nullptr; ledger = ledger->older_) ledger->raise_lost_launch();
}

void Ledger::raise_any_error() {
  for (Ledger* ledger = newest; ledger != nullptr; ledger = ledger->older_) ledger->raise_own();
}

}  // namespace rekindle
