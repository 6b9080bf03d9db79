// Errors that show only after their operator has returned: the faults that kernels record, and launches that
// a queue held back and the driver then refused. Each thread has a ledger of them, so that no thread takes
// an error from another and leaves that one with a wrong result.
#pragma once

#include <atomic>
#include <map>

#include "runtime/origin.h"
#include "runtime/stream.h"

namespace rekindle {

class Ledger final : public driver::Sender {
 public:
  // Ledgers are never destroyed. One whose thread has ended is everybody's, until it is known to be empty.
  static Ledger& of_this_thread();
  // That, or the one of the thread that this one works for.
  static Ledger& current();
  // A framework says whom its own threads work for. It may give null.
  static inline std::atomic<Ledger* (*)()> find_client{nullptr};

  // For a kernel that may fault: its record, and what to call once it is launched.
  driver::Location fault_record(Stream& stream);
  void expect_fault(Stream& stream);
  void report_lost_launch(const std::exception& cause) override;

  // Memory that is allocated now has this origin. A thread that uses it shares this one's errors, until
  // the round ends.
  Origin origin() { return {this, round_}; }
  void depend_on(const Origin& origin);
  static bool several_exist();

  // Call after a wait, and `end_round` too if that was for a stream's whole work.
  void raise_errors();
  void end_round();
  // Events after the kernels that may fault, and that nothing has waited for or marked.
  std::vector<Event> mark_expected_faults();

  // For a framework that moves one computation from thread to thread.
  static void raise_any_lost_launch();
  // Of all threads, for the end of the process.
  static void raise_any_error();

 private:
  struct Account {
    FaultSlot* slot = nullptr;
    bool is_marked = true;
  };
  struct Tenancy;

  Ledger() = default;
  bool is_settled();
  std::vector<FaultSlot*> slots();
  std::vector<Ledger*> with_sources();
  void raise_lost_launch();
  void raise_own();

  std::mutex mutex_;  // never held in a driver's call, which may report a lost launch
  std::map<Stream*, Account> accounts_;
  std::map<Ledger*, uint64_t> sources_;  // those that this one depends on, with their rounds
  std::string lost_launch_;
  std::atomic<uint64_t> round_{0};
  std::atomic<bool> has_thread_{true};
  Ledger* older_ = nullptr;
};

}  // namespace rekindle
