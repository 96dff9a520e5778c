#pragma once
#include <wick/report/detail/curves.h>

namespace wick::detail {

/// A line through the medians, dashed where they are partial, in a band from low to high.
struct ChartSeries {
  std::string label, note;  // The legend shows both.
  std::vector<SpreadPoint> points;
  bool dots = false;  // In place of the line.
};

/// Curves against frames. Its texts may hold any bytes.
struct Chart {
  std::string title, y_label;
  std::string if_empty;  // Shown when no series has a point.
  std::vector<ChartSeries> series;
};

/// A whole SVG file, with no script, style sheet or link in it.
std::string chart_svg(const Chart& chart);

}  // namespace wick::detail
