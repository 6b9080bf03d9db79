#include "runtime/tuner.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "base/os.h"
#include "base/recovery.h"
#include "base/settings.h"
#include "runtime/device.h"
#include "runtime/rehearsal.h"

namespace rekindle {
namespace {

constexpr const char* kernel_file = "ops/pointwise/pointwise.kernel";

struct TunerTest : testing::Test {
  // New in each run, so that the cache on disk does not know it.
  ShapeClass shape_class{Key().add(std::random_device{}()).add(std::random_device{}()), {64, 4000}};
  Stream& stream = device_at(0).stream();
  driver::DeviceInfo info = stream.device().info();
  int plans = 0;
  ErrorKind failure = ErrorKind::unsupported;

  TunerTest() { info.compiles_in_parallel = false; }  // or a class is also planned while it is cold

  // Only `working` runs, so timing cannot decide the outcome.
  int use(Tuner& tuner, int working) {
    const auto rank = [] { return Candidates{4, 5, 6}; };
    return tuner.choose(stream, kernel_file, shape_class, rank, [&] {
      ++plans;
      return [=](int candidate) {
        if (candidate != working) fail(failure, "it fails");
      };
    });
  }

  // As the second step of a program would.
  int choose(Tuner& tuner, int working) {
    use(tuner, working);
    tuner.end_round();
    return use(tuner, working);
  }
};

TEST_F(TunerTest, AFirstStepTakesTheDefaultsAndTheSecondIsTimed) {
  Tuner tuner(info);
  const auto step = [&] {
    std::vector<int> chosen;
    for (const int64_t size : {2, 4, 4, 8}) {
      shape_class.sizes = {size};
      chosen.push_back(use(tuner, 6));
    }
    return chosen;
  };
  EXPECT_EQ(step(), (std::vector{4, 4, 4, 4}));
  EXPECT_EQ(tuner.revision(), 0U);
  EXPECT_EQ(step(), (std::vector{6, 6, 6, 6}));
  EXPECT_EQ(tuner.revision(), 3U);
  shape_class.sizes = {16};
  EXPECT_EQ(use(tuner, 6), 6);
}

TEST_F(TunerTest, AStopgapServesOnlyWhileTheClassIsCold) {
  Tuner hurried(info, 0);
  Candidates candidates{4, 5};
  candidates.stopgap = 9;
  const auto choose_once = [&] {
    return hurried.choose(
        stream, kernel_file, shape_class, [&] { return candidates; }, [] { return Trial(); });
  };
  EXPECT_EQ(choose_once(), 9);
  EXPECT_EQ(choose_once(), 4);
}

TEST_F(TunerTest, ALoopThatNeverWaitsIsTimedInTheEnd) {
  Tuner tuner(info);
  use(tuner, 6);
  shape_class.sizes = {2};
  for (int turn = 0; turn < 100; ++turn) EXPECT_EQ(use(tuner, 6), 4);
  EXPECT_EQ(use(tuner, 6), 6);
}

TEST_F(TunerTest, SkipsWhatDoesNotFitAndRemembersTheWinnerOnDisk) {
  Tuner first(info), later(info);
  EXPECT_EQ(choose(first, 6), 6);
  EXPECT_EQ(choose(first, 5), 6);
  EXPECT_EQ(choose(later, 5), 6);
  EXPECT_EQ(plans, 1);
}

TEST_F(TunerTest, ANewClassFollowsOneWhoseSizesVaryAndThatDiffersInALargeSize) {
  Tuner tuner(info);
  const auto choose_for = [&](const Dims& sizes, int working) {
    shape_class.sizes = sizes;
    return choose(tuner, working);
  };
  for (int use = 0; use < 100; ++use) EXPECT_EQ(choose_for({64, 4000}, 6), 6);
  EXPECT_EQ(choose_for({64, 8000}, 5), 5);
  for (int length = 3000; length < 3010; ++length) choose_for({64, length}, 6);
  EXPECT_EQ(choose_for({64, 2000}, 5), 6);
  EXPECT_EQ(choose_for({32, 4000}, 5), 5);
  EXPECT_EQ(choose_for({64, 100000}, 4), 4);
  EXPECT_EQ(plans, 4);
}

TEST_F(TunerTest, ABorrowedWinnerIsTimedByALaterProcess) {
  Tuner first(info), later(info);
  for (int length = 3000; length < 3010; ++length) {
    shape_class.sizes = {64, length};
    choose(first, 6);
  }
  shape_class.sizes = {64, 2000};
  EXPECT_EQ(choose(first, 5), 6);
  EXPECT_EQ(choose(later, 5), 5);
}

TEST_F(TunerTest, WithoutTimeKeepsTheDefaultForThisProcessOnly) {
  Tuner hurried(info, 0), later(info);
  EXPECT_EQ(choose(hurried, 6), 4);
  const auto rank = []() -> Candidates { fail(ErrorKind::runtime, "the class is decided again"); };
  EXPECT_EQ(hurried.choose(stream, kernel_file, shape_class, rank, [] { return Trial(); }), 4);
  EXPECT_EQ(plans, 0);
  EXPECT_EQ(choose(later, 6), 6);
}

TEST_F(TunerTest, EachProcessTimesWhatTheOnesBeforeHadNoTimeFor) {
  constexpr double enough_for_one_class = 1e-12;
  const auto run_process = [&] {
    Tuner tuner(info, enough_for_one_class);
    std::vector<int> chosen;
    for (const int64_t size : {2, 4, 8}) {
      shape_class.sizes = {size};
      chosen.push_back(choose(tuner, 6));
    }
    return chosen;
  };
  EXPECT_EQ(run_process(), (std::vector{6, 4, 4}));
  EXPECT_EQ(run_process(), (std::vector{6, 6, 4}));
  EXPECT_EQ(run_process(), (std::vector{6, 6, 6}));
  EXPECT_EQ(run_process(), (std::vector{6, 6, 6}));
  EXPECT_EQ(plans, 3);
}

TEST_F(TunerTest, ASoleCandidateDoesNotBindAProcessThatHasMore) {
  Tuner first(info), later(info);
  const auto rank = [] { return Candidates{4}; };
  EXPECT_EQ(first.choose(stream, kernel_file, shape_class, rank, [] { return Trial(); }), 4);
  EXPECT_EQ(choose(later, 6), 6);
}

TEST_F(TunerTest, IgnoresWhatOlderBuildsStored) {
  const std::string winners = settings().cache_folder + "/winners";
  const std::vector<std::string> before = os::list_folder(winners, "");
  Tuner first(info), later(info);
  EXPECT_EQ(choose(first, 6), 6);
  int moved = 0;
  for (const std::string& path : os::list_folder(winners, "")) {
    if (std::binary_search(before.begin(), before.end(), path)) continue;
    const std::string old_path = concat(settings().cache_folder, "/tuning", path.substr(winners.size()));
    ASSERT_TRUE(os::write_file_atomically(old_path, os::read_file(path).value_or("")));
    moved += std::remove(path.c_str()) == 0;
  }
  ASSERT_GE(moved, 1);
  EXPECT_EQ(choose(later, 5), 5);
}

TEST_F(TunerTest, AnInterruptPassesAndLeavesTheChoiceOpen) {
  struct Stop : std::exception {};
  Tuner tuner(info);
  const auto rank = [] { return Candidates{4, 5, 6}; };
  const auto plan = [] { return [](int) { throw Stop(); }; };
  use(tuner, 6);
  EXPECT_THROW(tuner.choose(stream, kernel_file, shape_class, rank, plan), Stop);
  EXPECT_EQ(choose(tuner, 6), 6);
}

TEST_F(TunerTest, CountsACandidateThatDoesNotCompile) {
  Tuner tuner(info);
  const auto& count = recoveries[static_cast<size_t>(ErrorKind::compile)];
  const int64_t before = count;
  EXPECT_EQ(choose(tuner, 5), 5);
  EXPECT_EQ(count, before);

  shape_class.sizes = {1, 1};
  const auto rank = [] { return Candidates{4, 5}; };
  const auto plan = [] {
    return [](int candidate) {
      if (candidate == 4 && !Rehearsal::is_on()) fail(ErrorKind::compile, "it does not compile");
    };
  };
  EXPECT_EQ(tuner.choose(stream, kernel_file, shape_class, rank, plan), 5);
  EXPECT_EQ(count, before + 1);
}

TEST_F(TunerTest, RecoversFromNoOtherKindOfError) {
  Tuner tuner(info);
  for (const ErrorKind kind : {ErrorKind::lost, ErrorKind::runtime, ErrorKind::index}) {
    failure = kind;
    EXPECT_THROW(choose(tuner, 6), Error);
  }
}

TEST_F(TunerTest, UsesTheDefaultWhenNothingCanBeTimed) {
  Tuner tuner(info), later(info);
  EXPECT_EQ(choose(tuner, -1), 4);
  EXPECT_EQ(choose(later, 6), 6);
}

}  // namespace
}  // namespace rekindle
