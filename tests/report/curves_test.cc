#include <wick/report/detail/chart.h>
#include <wick/report/detail/chart_axis.h>
#include <wick/report/detail/metrics_csv.h>
#include <wick/report/detail/svg_text.h>

#include <tests/support/testing.h>

#include <limits>
#include <tuple>

namespace wick {
namespace {

/// From pairs of frames and values.
detail::LearningCurve curve_through(const std::vector<std::pair<double, double>>& points) {
  detail::LearningCurve curve("score");
  for (const auto& [frames, value] : points) curve.add({{"frames", frames}, {"score", value}});
  return curve;
}

std::vector<std::string> tick_texts(double low, double high, bool round_ends) {
  std::vector<std::string> texts;
  for (const double tick : detail::ChartAxis(low, high, round_ends).ticks()) {
    texts.push_back(detail::tick_text(tick));
  }
  return texts;
}

std::vector<Metrics> rows_read_from(const std::filesystem::path& path) {
  std::vector<Metrics> rows;
  detail::read_metrics_csv(path, [&](const Metrics& row) { rows.push_back(row); });
  return rows;
}

TEST(Curves, InterpolateButNeverExtrapolate) {
  const auto whole = curve_through({{10, 0}, {30, 20}, {40, 50}});
  const auto early = curve_through({{10, 4}, {20, 2}, {30, 3}});
  const auto late = curve_through({{20, 100}, {40, 0}});
  const std::vector<detail::SpreadPoint> expected = {
      {10, 2, 0, 4, true},      // 0, 4
      {20, 10, 2, 100, false},  // 10, 2, 100
      {30, 20, 3, 50, false},   // 20, 3, 50
      {40, 25, 0, 50, true},    // 50, 0
  };
  const auto fields = [](const detail::SpreadPoint& p) {
    return std::tuple(p.frames, p.median, p.low, p.high, p.partial);
  };
  const auto points = detail::spread_across({&whole, &early, &late});
  ASSERT_EQ(points.size(), expected.size());
  for (size_t i = 0; i < points.size(); ++i) EXPECT_EQ(fields(points[i]), fields(expected[i]));
}

TEST(Curves, TenSeedsGiveQuartiles) {
  std::vector<detail::LearningCurve> curves;
  for (const double value : {9, 0, 8, 1, 7, 2, 6, 3, 5, 4})
    curves.push_back(curve_through({{1, value}}));
  std::vector<const detail::LearningCurve*> all;
  for (const auto& curve : curves) all.push_back(&curve);
  const detail::SpreadPoint point = detail::spread_across(all).at(0);
  EXPECT_EQ(point.low, 2.25);
  EXPECT_EQ(point.median, 4.5);
  EXPECT_EQ(point.high, 6.75);
}

TEST(Curves, SkipWhatIsNotFiniteAndKeepTheLaterOfTwoRows) {
  using Limits = std::numeric_limits<double>;
  const auto curve = curve_through(
      {{1, 1}, {2, Limits::quiet_NaN()}, {3, 9}, {4, 9}, {3, 5}, {5, Limits::infinity()}});
  EXPECT_EQ(curve.frames(), (std::vector<double>{1, 3}));
  EXPECT_EQ(curve.at(2).value_or(0), 3);
}

TEST(Curves, ALongLogMakesASmallChartWithBothEnds) {
  detail::LearningCurve curve("score");
  for (int i = 1; i <= 20'000; ++i) curve.add({{"frames", i}, {"score", i % 7}});
  detail::Chart chart;
  chart.series.push_back({.points = detail::spread_across({&curve})});
  EXPECT_EQ(chart.series[0].points.front().frames, 1);
  EXPECT_EQ(chart.series[0].points.back().frames, 20'000);
  EXPECT_LT(detail::chart_svg(chart).size(), 12'000U);
}

TEST(ChartAxis, TicksAreRound) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(tick_texts(0, 100'352, false), (Texts{"0", "20k", "40k", "60k", "80k", "100k"}));
  EXPECT_EQ(tick_texts(0, 2e6, false), (Texts{"0", "500k", "1M", "1.5M", "2M"}));
  EXPECT_EQ(tick_texts(-1650, -120, true), (Texts{"-2k", "-1.5k", "-1k", "-500", "0"}));
  EXPECT_EQ(tick_texts(-0.1, 0.3, true), (Texts{"-0.1", "0", "0.1", "0.2", "0.3"}));
  EXPECT_EQ(tick_texts(0, 0, true), (Texts{"-1", "-0.5", "0", "0.5", "1"}));
  EXPECT_EQ(tick_texts(500, 500, true), (Texts{"440", "460", "480", "500", "520", "540", "560"}));
}

TEST(SvgText, EscapesMarkupAndDropsWhatXmlForbids) {
  EXPECT_EQ(detail::xml_escaped("<a b=\"&\">"), "&lt;a b=&quot;&amp;&quot;&gt;");
  EXPECT_EQ(detail::xml_escaped("é 報酬 🎲"), "é 報酬 🎲");
  // Controls, a stray byte, an overlong "<", a surrogate, U+FFFF, U+110000 and a cut character.
  for (const char* bad : {"\x01\n\x7F", "\xC2\x85", "\xFF", "\xC0\xBC", "\xED\xA0\x80",
                          "\xEF\xBF\xBF", "\xF4\x90\x80\x80", "\xE5\xA0"}) {
    EXPECT_EQ(detail::xml_escaped(c10::str("x", bad, "y", bad)), "xy");
  }
}

TEST(SvgText, WrapsAtSpacesAndCutsBetweenCharacters) {
  using Lines = std::vector<std::string>;
  EXPECT_EQ(detail::wrap_label("lr=1, eps=2", 8, 2), (Lines{"lr=1, ", "eps=2"}));
  EXPECT_EQ(detail::wrap_label("ééééééé", 3, 2), (Lines{"ééé", "ééé…"}));
  EXPECT_EQ(detail::wrap_label("", 3, 2), Lines(1));
}

TEST(MetricsCsv, NamesAreQuotedAndGuarded) {
  const test::TempDir temp;
  detail::MetricsCsv(temp / "log.csv", 0).append({{"=1+1", 1}, {"a,\"b\"", 2}, {"c\nd", 3}});
  EXPECT_EQ(test::read_file(temp / "log.csv"),
            "frames,updates,seconds,episodes,episode_return,episode_length,"
            "'=1+1,\"a,\"\"b\"\"\",c\\x0Ad\n,,,,,,1,2,3\n");
}

TEST(MetricsCsv, NoTwoNamesShareAColumnEvenAfterResuming) {
  Metrics row;
  for (const char* name : {"a,b", "a_b", "a\"b", "a\nb", "a\\x0Ab", "a\\b", "=x", "'=x", "''=x",
                           " =x", "\"", "\xFF", "\xFE", "報酬", ""}) {
    row.emplace(name, static_cast<double>(row.size()));
  }
  const test::TempDir temp;
  detail::MetricsCsv(temp / "log.csv", 0).append(row);
  detail::MetricsCsv(temp / "log.csv", 1).append(row);
  EXPECT_EQ(rows_read_from(temp / "log.csv"), std::vector<Metrics>(2, row));
  EXPECT_EQ(detail::read_metrics_csv(temp / "log.csv", [](const Metrics&) {}).size(),
            6 + row.size());
}

TEST(MetricsCsv, ReadingSkipsEmptyCellsAndAHalfWrittenRow) {
  const test::TempDir temp;
  test::write_file(temp / "log.csv", "frames,score\r\n1,\r\n2,-2.5e3\r\n3");
  std::vector<Metrics> expected(2);
  expected[0]["frames"] = 1;
  expected[1]["frames"] = 2;
  expected[1]["score"] = -2500;
  EXPECT_EQ(rows_read_from(temp / "log.csv"), expected);
}

}  // namespace
}  // namespace wick
