// Makes the later runs of a plan cheap for the host. From the second, steps run from prepared launch lists.
// From the third, the driver gets all launches as a batch.
#pragma once

#include <mutex>

#include "runtime/launch_list.h"

namespace rekindle::graph {

class Replay {
 public:
  // Does a step, with its buffers at these addresses.
  using RunStep = std::function<void(size_t step, Stream&, const std::vector<Address>&)>;

  // One run of the plan. While another has the Replay, it runs the steps plainly.
  class Run {
   public:
    Run(Replay& replay, Stream& stream, size_t buffers, RunStep run_step);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    void step(size_t step, Stream& stream, const std::vector<Address>& addresses);

   private:
    Replay& replay_;
    const std::unique_lock<std::mutex> lock_;
    Stream& stream_;
    const RunStep run_step_;
    std::vector<Address> stand_ins_;  // only in the run that prepares
    bool is_in_batch_ = false;
  };

 private:
  std::mutex mutex_;
  std::vector<uint64_t> circumstances_;
  int runs_ = 0;  // under those circumstances, up to 3
  // A step cannot be prepared before the tuner has settled its class, so it is tried again afterwards.
  uint64_t tuner_revision_ = 0;
  std::vector<std::optional<LaunchList>> lists_;
  std::unique_ptr<driver::Batch> batch_;
};

}  // namespace rekindle::graph
