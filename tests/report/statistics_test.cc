#include <wick/report/detail/statistics.h>

#include <gtest/gtest.h>

namespace wick::detail {
namespace {

TEST(InterquartileMean, DropsAWholeQuarterAtEachEnd) {
  EXPECT_DOUBLE_EQ(interquartile_mean({9, 0, 3}), 4);
  EXPECT_DOUBLE_EQ(interquartile_mean({1000, 1, 2, -1000, 6}), 3);
  EXPECT_DOUBLE_EQ(interquartile_mean({8, 7, 6, 5, 4, 3, 2, -50}), 4.5);
}

TEST(ScoreOfSeeds, HasThePercentilesOfItsResamples) {
  // A resample of {0, 0, 3} has the mean 3 with a chance of 1/27, and 0 with one of 8/27.
  const SeedScore three = score_of_seeds({0, 3, 0});
  EXPECT_DOUBLE_EQ(three.iqm, 1);
  EXPECT_DOUBLE_EQ(three.low, 0);
  EXPECT_DOUBLE_EQ(three.high, 3);

  // Of {0, 0, 0, 0, 3}, it has three 3s or more with a chance of 0.058, and four with one of 0.007.
  EXPECT_DOUBLE_EQ(score_of_seeds({0, 0, 3, 0, 0}).high, 2);

  EXPECT_DOUBLE_EQ(score_of_seeds({5}).iqm, 5);
  EXPECT_TRUE(std::isnan(score_of_seeds({5}).low));
  EXPECT_TRUE(std::isnan(score_of_seeds({}).iqm));
}

}  // namespace
}  // namespace wick::detail
