#include <wick/core/execution.h>

#include <tests/support/testing.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <thread>

namespace wick {
namespace {

TEST(ParallelFor, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 3, 4}) {
    const ThreadScope scope(threads);
    for (const int count : {0, 1, 2, 3, 5, 100, 2}) {
      std::vector<int> runs(static_cast<size_t>(count));
      parallel_for(runs.size(), [&](size_t i) { ++runs.at(i); });
      EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count) << threads << " threads";
    }
  }
}

TEST(ParallelFor, GivesEachThreadAFixedRunOfNeighbours) {
  const ThreadScope scope(3);
  std::vector<std::thread::id> first(6), second(6);
  parallel_for(6, [&](size_t i) { first[i] = std::this_thread::get_id(); });
  parallel_for(6, [&](size_t i) { second[i] = std::this_thread::get_id(); });
  EXPECT_TRUE(first == second);
  EXPECT_EQ(std::set<std::thread::id>(first.begin(), first.end()).size(), 3U);
  for (size_t i = 0; i < 6; i += 2) EXPECT_TRUE(first[i] == first[i + 1]);
}

TEST(ParallelFor, RethrowsTheFirstTasksExceptionAndRecovers) {
  for (const int threads : {1, 2, 4}) {
    const ThreadScope scope(threads);
    for (const int first : {0, 3, 7}) {
      const auto fail = [&](size_t i) {
        if (static_cast<int>(i) >= first) throw std::runtime_error(c10::str("task ", i));
      };
      const std::string expected = c10::str("task ", first);
      EXPECT_TRUE(test::throws([&] { parallel_for(8, fail); }, {expected}));
    }
    std::vector<int> runs(8);
    parallel_for(8, [&](size_t i) { ++runs[i]; });
    EXPECT_EQ(runs, std::vector<int>(8, 1));
    EXPECT_EQ(thread_count(), threads);
  }
}

TEST(ParallelFor, ANestedLoopRunsOnItsTasksThread) {
  const ThreadScope scope(3);
  std::vector<int> runs(12), threads_inside(4);
  parallel_for(4, [&](size_t i) {
    threads_inside[i] = thread_count();
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(3, [&](size_t j) { runs[3 * i + j] += std::this_thread::get_id() == outer; });
  });
  EXPECT_EQ(runs, std::vector<int>(12, 1));
  EXPECT_EQ(threads_inside, std::vector<int>(4, 1));
}

TEST(ParallelFor, TasksInheritTheFastPathSetting) {
  const ThreadScope scope(2);
  for (const bool enabled : {false, true}) {
    const FastPathScope gear(enabled);
    std::vector<int> seen(2, -1);
    parallel_for(2, [&](size_t i) { seen[i] = fast_path(); });
    EXPECT_EQ(seen, std::vector<int>(2, enabled ? 1 : 0));
  }
}

TEST(ExecutionScopes, RestoreThePreviousSettingsEvenAfterAnException) {
  {
    const ThreadScope threads(2);
    const FastPathScope gear(false);
    const auto leave_by_exception = [] {
      const ThreadScope more(3);
      const FastPathScope faster(true);
      throw std::runtime_error(c10::str(thread_count(), fast_path() ? " fast" : " slow"));
    };
    EXPECT_TRUE(test::throws(leave_by_exception, {"3 fast"}));
    EXPECT_TRUE(test::throws([] { const ThreadScope none(0); }, {"at least 1"}));
    EXPECT_EQ(thread_count(), 2);
    EXPECT_FALSE(fast_path());
  }
  EXPECT_EQ(thread_count(), 1);
  EXPECT_TRUE(fast_path());
}

TEST(ExecutionScopes, BelongToTheirOwnThread) {
  const ThreadScope threads(2);
  const FastPathScope gear(false);
  std::thread([] {
    EXPECT_EQ(thread_count(), 1);
    EXPECT_TRUE(fast_path());
  }).join();
}

}  // namespace
}  // namespace wick
