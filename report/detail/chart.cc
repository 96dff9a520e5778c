#include <wick/report/detail/chart.h>

#include <wick/report/detail/chart_axis.h>
#include <wick/report/detail/svg_text.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <locale>
#include <span>
#include <sstream>

namespace wick::detail {
namespace {

/// Okabe and Ito's colours for colour-blind readers without the yellow, then three of Paul Tol's.
constexpr std::array<const char*, 10> kChartColours = {"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                                       "#E69F00", "#56B4E9", "#000000", "#882255",
                                                       "#999933", "#332288"};

ChartAxis frames_axis(const Chart& chart) {
  double last = 0;
  for (const ChartSeries& series : chart.series) {
    if (!series.points.empty()) last = std::max(last, series.points.back().frames);
  }
  return {0, std::max(last, 1.0), false};
}

ChartAxis values_axis(const Chart& chart) {
  std::vector<double> values;
  for (const ChartSeries& series : chart.series) {
    for (const SpreadPoint& point : series.points)
      values.insert(values.end(), {point.low, point.high});
  }
  if (values.empty()) return {0, 1, true};
  return {std::ranges::min(values), std::ranges::max(values), true};
}

class ChartPainter {
 public:
  explicit ChartPainter(const Chart& chart)
      : chart_(chart), x_axis_(frames_axis(chart)), y_axis_(values_axis(chart)) {
    out_.imbue(std::locale::classic());
    for (const double tick : y_axis_.ticks()) {
      left_ = std::max(left_, 46 + kLetter * static_cast<double>(tick_text(tick).size()));
    }
  }

  std::string paint() {
    paint_frame();
    if (std::ranges::all_of(chart_.series, [](const auto& s) { return s.points.empty(); })) {
      label(R"(class="empty" text-anchor="middle")", centre(), kMiddle, chart_.if_empty, 80);
    } else {
      paint_grid();
    }
    const size_t count = chart_.series.size();
    for (size_t i = 0; i < count; ++i) paint_band(i);
    for (size_t i = 0; i < count; ++i) paint_series(i);
    double bottom = kBottom + 68;
    for (size_t i = 0; i < count; ++i) bottom = paint_legend(i, bottom);

    const std::string width = std::to_string(kWidth), height = std::to_string(std::lround(bottom));
    return c10::str(R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width=")", width,
                    R"(" height=")", height, R"(" viewBox="0 0 )", width, " ", height,
                    R"(" font-family="Helvetica,Arial,sans-serif" font-size="13" fill="#333">)",
                    "\n<title>", xml_escaped(chart_.title), "</title>\n",
                    R"(<rect width="100%" height="100%" fill="#fff"/>)", "\n", out_.str(),
                    "</svg>\n");
  }

 private:
  // In pixels. The legend goes under the plot, where long labels have the whole width.
  static constexpr int kWidth = 800;
  static constexpr double kRight = kWidth - 32, kTop = 52, kBottom = 392,
                          kMiddle = (kTop + kBottom) / 2, kLetter = 7.4, kLine = 17;

  static double tenths(double pixels) { return std::round(pixels * 10) / 10; }
  static const char* colour(size_t index) { return kChartColours[index % kChartColours.size()]; }
  double x(double frames) const {
    return tenths(std::lerp(left_, kRight, x_axis_.fraction(frames)));
  }
  double y(double value) const { return tenths(std::lerp(kBottom, kTop, y_axis_.fraction(value))); }
  double centre() const { return (left_ + kRight) / 2; }
  /// Once the colours repeat, numbers tell the series apart.
  bool numbered() const { return chart_.series.size() > kChartColours.size(); }

  /// Text centred on the height `at_y`. Returns the height of the line after it.
  double label(std::string_view attributes, double at_x, double at_y, const std::string& text,
               size_t columns = 20, size_t most_lines = 1) {
    for (const std::string& line : wrap_label(text, columns, most_lines)) {
      out_ << "<text " << attributes << " x=\"" << at_x << "\" y=\"" << at_y << R"(" dy=".35em">)"
           << xml_escaped(line) << "</text>\n";
      at_y += kLine;
    }
    return at_y;
  }

  void dot(double at_x, double at_y, size_t index) {
    out_ << "<circle cx=\"" << at_x << "\" cy=\"" << at_y << R"(" r="3.5" fill=")" << colour(index)
         << "\"/>\n";
  }

  void paint_frame() {
    label(R"(class="title" font-size="17" font-weight="bold")", left_, 26, chart_.title, 64);
    label(R"(class="x-label" text-anchor="middle")", centre(), kBottom + 40, "frames");
    label(R"svg(class="y-label" text-anchor="middle" transform="rotate(-90)")svg", -kMiddle, 20,
          chart_.y_label, 48);
    out_ << R"(<path fill="none" stroke="#888" d="M)" << left_ << ' ' << kTop << 'V' << kBottom
         << 'H' << kRight << "\"/>\n";
  }

  void paint_grid() {
    out_ << R"(<path fill="none" stroke="#888" stroke-opacity=".2" d=")";
    for (const double tick : x_axis_.ticks())
      out_ << 'M' << x(tick) << ' ' << kTop << 'V' << kBottom;
    for (const double tick : y_axis_.ticks())
      out_ << 'M' << left_ << ' ' << y(tick) << 'H' << kRight;
    out_ << "\"/>\n";
    for (const double tick : x_axis_.ticks()) {
      label(R"(class="x-tick" text-anchor="middle")", x(tick), kBottom + 16, tick_text(tick));
    }
    for (const double tick : y_axis_.ticks()) {
      label(R"(class="y-tick" text-anchor="end")", left_ - 8, y(tick), tick_text(tick));
    }
  }

  void paint_band(size_t index) {
    const std::vector<SpreadPoint>& points = chart_.series[index].points;
    if (std::ranges::all_of(points, [](const SpreadPoint& p) { return p.low == p.high; })) return;
    out_ << R"(<polygon class="band" fill-opacity=".18" fill=")" << colour(index) << "\" points=\"";
    for (const SpreadPoint& point : points) out_ << x(point.frames) << ',' << y(point.high) << ' ';
    for (auto point = points.rbegin(); point != points.rend(); ++point) {
      out_ << x(point->frames) << ',' << y(point->low) << ' ';
    }
    out_ << "\"/>\n";
  }

  void paint_series(size_t index) {
    const ChartSeries& series = chart_.series[index];
    if (series.points.empty()) return;
    out_ << "<g class=\"series\"><title>" << xml_escaped(series.label) << "</title>\n";
    if (series.dots || series.points.size() == 1) {
      for (const SpreadPoint& point : series.points) dot(x(point.frames), y(point.median), index);
    } else {
      paint_line(series.points, index);
    }
    if (const SpreadPoint& last = series.points.back(); numbered()) {
      label(R"(font-size="11")", x(last.frames) + 5, y(last.median), std::to_string(index + 1));
    }
    out_ << "</g>\n";
  }

  /// One polyline for each stretch that is all solid or all dashed.
  void paint_line(std::span<const SpreadPoint> points, size_t index) {
    const auto dashed = [&](size_t i) { return points[i].partial || points[i + 1].partial; };
    for (size_t first = 0, last = 0; first + 1 < points.size(); first = last) {
      while (last + 1 < points.size() && dashed(last) == dashed(first)) ++last;
      out_ << R"(<polyline fill="none" stroke-width="2" stroke-linejoin="round" stroke=")"
           << colour(index) << (dashed(first) ? R"(" stroke-dasharray="5 4)" : "")
           << "\" points=\"";
      for (const SpreadPoint& point : points.subspan(first, last - first + 1)) {
        out_ << x(point.frames) << ',' << y(point.median) << ' ';
      }
      out_ << "\"/>\n";
    }
  }

  /// Returns the height of the next entry.
  double paint_legend(size_t index, double at_y) {
    const ChartSeries& series = chart_.series[index];
    if (series.dots) {
      dot(left_ + 12, at_y, index);
    } else {
      out_ << R"(<path stroke-width="3" stroke=")" << colour(index) << "\" d=\"M" << left_ << ' '
           << at_y << "h24\"/>\n";
    }
    const double start = left_ + 32;
    const auto columns = static_cast<size_t>((kRight - start) / kLetter);
    const std::string number = numbered() ? std::to_string(index + 1) + ". " : "";
    at_y = label(R"(class="label")", start, at_y, number + series.label, columns, 4);
    return label(R"(class="note" font-size="11" fill="#666")", start, at_y - 2, series.note,
                 columns, 2) +
           4;
  }

  const Chart& chart_;
  ChartAxis x_axis_, y_axis_;
  double left_ = 0;
  std::ostringstream out_;
};

}  // namespace

std::string chart_svg(const Chart& chart) { return ChartPainter(chart).paint(); }

}  // namespace wick::detail
