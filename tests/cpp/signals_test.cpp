#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "base/os.h"

namespace rekindle {
namespace {

struct sigaction action_of(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action;
}

TEST(Signals, ComeBackDuringAJobThatTakesThemAndKeepTheirFlags) {
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction ours = {}, before = {};
    ours.sa_handler = [](int /*signal*/) {};
    sigaction(signal, &ours, &before);
    os::keeping_signal_handlers([&] {
      const auto taken = std::signal(signal, SIG_IGN);
      while (action_of(signal).sa_handler == SIG_IGN) std::this_thread::yield();
      EXPECT_NE(std::signal(signal, taken), SIG_ERR);
    });
    EXPECT_EQ(action_of(signal).sa_handler, ours.sa_handler);
    EXPECT_EQ(action_of(signal).sa_flags & SA_RESTART, 0);
    sigaction(signal, &before, nullptr);
  }
}

}  // namespace
}  // namespace rekindle
