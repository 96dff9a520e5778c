#include <wick/core/fields.h>

#include <tests/support/testing.h>

#include <cmath>

namespace wick {
namespace {

struct KettleOptions {
  enum class Spout { kShort, kLong };
  struct Lid {
    int64_t turns = 2;
    Fields fields() { return {{"turns", turns, {.low = 1, .high = 3}, "To close it."}}; }
  };
  double fill = 0.5;
  std::optional<double> heat;
  std::vector<int64_t> cups = {1, 2};
  Spout spout = Spout::kLong;
  bool has_lid = true;
  Lid lid;

  Fields fields() {
    return {Field("fill", fill, kNotNegative, "How full.").in_configs(kUnderOne).coefficient(),
            Field("heat", heat, kPositive, "How hot.").by_default("boiling"),
            {"cups", cups, kPositive, "Their sizes."},
            {"spout", spout, {{"short", Spout::kShort}, {"long", Spout::kLong}}, "Its shape."},
            {"has_lid", has_lid, "Whether it has one."},
            Field("lid", lid.fields()).only_if([this] { return has_lid; }, "without a lid")};
  }
};

TEST(Fields, ARangeKeepsOrLeavesOutItsEnds) {
  EXPECT_TRUE(kFraction.contains(0) && kFraction.contains(1));
  EXPECT_FALSE(kPositive.contains(0) || kUnderOne.contains(1) || kFraction.contains(NAN));
  EXPECT_TRUE(kPositive.contains(INFINITY));
  EXPECT_EQ(kPositiveFraction.text(), "above 0 and at most 1");
  EXPECT_EQ(Range().text(), "");
}

TEST(Fields, ACheckNamesTheFieldItsRangeAndTheValue) {
  EXPECT_EQ(checked(KettleOptions{.fill = 7}).fill, 7) << "Only a config has the narrower range.";
  EXPECT_TRUE(test::throws([] { checked(KettleOptions{.fill = -1}); },
                           {"fill must be at least 0, found -1"}));
  EXPECT_TRUE(test::throws([] { checked(KettleOptions{.heat = 0}); }, {"heat must be above 0"}));
  EXPECT_TRUE(test::throws([] { checked(KettleOptions{.cups = {3, -4}}); }, {"cups", "found -4"}));
  EXPECT_TRUE(test::throws([] { checked(KettleOptions{.lid = {4}}); }, {"lid.turns", "at most 3"}));
  EXPECT_NO_THROW(checked(KettleOptions{.has_lid = false, .lid = {4}}));
}

TEST(Fields, ATableDescribesItself) {
  std::vector<std::string> rows;
  for (const OptionInfo& option : describe_options<KettleOptions>())
    rows.push_back(c10::str(option.name, " = ", option.default_value, ": ", option.allowed));
  const std::vector<std::string> expected = {
      "fill = 0.5: a number at least 0 and below 1, or a schedule",
      "heat = boiling: null, or a number above 0",
      "cups = [1, 2]: a list of whole numbers above 0",
      "spout = long: short, long",
      "has_lid = true: true, false",
      "lid.turns = 2: a whole number at least 1 and at most 3"};
  EXPECT_EQ(rows, expected);
}

}  // namespace
}  // namespace wick
