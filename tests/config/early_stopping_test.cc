#include <wick/cli/detail/early_stopping.h>

#include <tests/support/testing.h>
#include <wick/core/random.h>

namespace wick::detail {
namespace {

/// The milestone at which each was stopped, or -1.
std::vector<int> stops_of(const std::vector<TrialReturns>& trials, bool against_all = false) {
  std::vector<int> stops;
  for (const Verdict& verdict : judge_trials(trials, against_all)) {
    EXPECT_TRUE(verdict.is_known);
    stops.push_back(verdict.stopped_at ? static_cast<int>(*verdict.stopped_at) : -1);
  }
  return stops;
}

TEST(EarlyStopping, StopsWhatLagsFarBehindAnEarlierTrial) {
  // The best gains 100 at each milestone, so the least returns are 10, 20 and 35.
  const std::vector<TrialReturns> trials = {{{10, 10, 10, 10}, true},  {{10, 110, 110, 110}, true},
                                            {{10, 9, 200, 200}, true}, {{10, 11, 19, 200}, true},
                                            {{10, 11, 21, 34}, true},  {{10, 11, 21, 36}, true},
                                            {{10, 50}, true}};
  EXPECT_EQ(stops_of(trials), (std::vector{-1, -1, 0, 1, 2, -1, -1}));
  EXPECT_EQ(stops_of(trials, true), (std::vector{1, -1, 0, 1, 2, -1, -1}));
}

TEST(EarlyStopping, StopsNothingWhileGainsCouldBeNoise) {
  const std::vector<TrialReturns> trials = {
      {{-10, 20, 20, 20}, true}, {{10, 5, 5, 5}, true}, {{0, -20, -20, -20}, true}};
  EXPECT_EQ(stops_of(trials), (std::vector{-1, -1, -1}));
}

TEST(EarlyStopping, AVerdictOnPartsOfTheLogsIsTheFinalOne) {
  Rng rng(1);
  int early_stops = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<TrialReturns> whole, partial;
    for (int i = 0; i < 6; ++i) {
      std::vector<double> means = {rng.uniform(), rng.uniform(-9, 50), rng.uniform(-9, 50),
                                   rng.uniform(-9, 50)};
      if (rng.index(6) == 0) means.resize(rng.index(4));  // It failed.
      whole.push_back({means, true});
      const bool has_ended = rng.index(3) > 0;
      if (!has_ended) means.resize(rng.index(std::ssize(means) + 1));
      partial.push_back({means, has_ended});
    }
    const bool against_all = round % 2 == 0;
    const std::vector<Verdict> early = judge_trials(partial, against_all),
                               late = judge_trials(whole, against_all);
    for (size_t i = 0; i < early.size(); ++i) {
      if (early[i].is_known) {
        ASSERT_EQ(early[i].stopped_at, late[i].stopped_at);
      }
      if (early[i].stopped_at) ++early_stops;
    }
  }
  EXPECT_GT(early_stops, 100);
}

TEST(EarlyStopping, ARowThatAStopHasSplitCountsAsBefore) {
  const test::TempDir dir;
  const std::string start = "frames,episodes,episode_return\n100,2,1\n";
  test::write_file(dir / "metrics.csv", start + "200,4,5\n300,1,7\n400,1,9\n");
  EXPECT_EQ(read_trial_means(dir / "", 800, 100), (std::vector<double>{1, 5, 9}));
  test::write_file(dir / "metrics.csv", start + "130,1,2\n200,3,6\n250,0,\n300,1,7\n400,1,9\n");
  EXPECT_EQ(read_trial_means(dir / "", 800, 100), (std::vector<double>{1, 5, 9}));
}

}  // namespace
}  // namespace wick::detail
