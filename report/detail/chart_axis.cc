#include <wick/report/detail/chart_axis.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

namespace wick::detail {
namespace {

constexpr double kMostTickIntervals = 7;
constexpr double kTickSlack = 1e-6;  // In steps, so that 0.3 / 0.1 counts as 3.

/// The least of 1, 2 or 5 times a power of ten that reaches `least`.
double round_tick_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double multiple : {1.0, 2.0, 5.0}) {
    if (multiple + kTickSlack >= least / power) return multiple * power;
  }
  return 10 * power;
}

}  // namespace

ChartAxis::ChartAxis(double low, double high, bool round_ends) : low_(low), high_(high) {
  const double size = std::max(std::abs(low), std::abs(high));
  if (const bool zero = size < 1e-290; zero || high - low < 1e-6 * size) {
    const double margin = zero ? 1 : size / 10;
    low_ -= margin;
    high_ += margin;
  }
  step_ = round_tick_step((high_ - low_) / kMostTickIntervals);
  if (round_ends) {
    low_ = step_ * std::floor(low_ / step_ + kTickSlack);
    high_ = step_ * std::ceil(high_ / step_ - kTickSlack);
  }
}

std::vector<double> ChartAxis::ticks() const {
  const auto first = static_cast<int64_t>(std::ceil(low_ / step_ - kTickSlack));
  const auto last = static_cast<int64_t>(std::floor(high_ / step_ + kTickSlack));
  std::vector<double> values;
  for (int64_t i = first; i <= last; ++i) values.push_back(static_cast<double>(i) * step_);
  return values;
}

std::string tick_text(double value) {
  constexpr std::array<const char*, 4> kSuffixes = {"", "k", "M", "G"};
  size_t thousands = 0;
  while (std::abs(value) >= 1e3 && std::abs(value) < 1e12) {
    value /= 1e3;
    ++thousands;
  }
  std::array<char, 32> text{};
  char* const end =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::general, 9)
          .ptr;
  return std::string(text.data(), end) + kSuffixes[thousands];
}

}  // namespace wick::detail
