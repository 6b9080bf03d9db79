// The launches of a job, with all the host's work done, ready to run on tensors at any address.
#pragma once

#include <functional>

#include "runtime/submission.h"

namespace rekindle {

class LaunchList {
 public:
  // Stands for the address of a tensor while a job is prepared. It resolves to no memory, so a job that does
  // anything but launch kernels cannot leave a part of its work out of the list.
  static Address stand_in(int tensor);
  // Runs nothing on the device. Empty if the job cannot be prepared.
  static std::optional<LaunchList> prepare(Stream& stream, const std::function<void()>& job);

  // On the stream that it was prepared for. False, with nothing done, if a tensor is not aligned as its
  // stand-in was, or memory is short.
  bool run(Stream& stream, const std::vector<Address>& tensors) const;

  // For the code that a job calls.
  static LaunchList* in_preparation() { return in_preparation_; }
  static void refuse_preparation();  // before any work that is not a launch
  static driver::Location unresolved(Address address) { return {nullptr, static_cast<int64_t>(address)}; }
  void add(const Submission& submission, const driver::Arguments& arguments);
  Address borrow(int64_t bytes);
  void give_back(Address address);

 private:
  struct Entry {
    Submission submission;
    std::vector<driver::Location> buffers;
    std::vector<unsigned char> parameters;
  };
  struct Loan {
    Address address;
    int64_t end;
  };

  static inline thread_local LaunchList* in_preparation_ = nullptr;
  std::vector<Entry> entries_;
  std::vector<int> tensors_;  // those that the launches use
  std::vector<Loan> loans_;   // in one block of scratch memory, in its order
  int64_t scratch_bytes_ = 0;
};

}  // namespace rekindle
