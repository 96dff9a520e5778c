#include <wick/report/detail/statistics.h>

#include <wick/core/random.h>

#include <algorithm>
#include <numeric>

namespace wick::detail {

double quantile_of(std::vector<double> values, double share) {
  if (values.empty()) return NAN;
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

double interquartile_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const auto cut = std::ssize(values) / 4;
  return std::accumulate(values.begin() + cut, values.end() - cut, 0.0) /
         static_cast<double>(std::ssize(values) - 2 * cut);
}

SeedScore score_of_seeds(std::vector<double> scores) {
  if (scores.size() < 2) return {scores.empty() ? NAN : scores[0]};
  constexpr size_t kResamples = 10'000;
  std::ranges::sort(scores);
  Rng rng(0, "bootstrap");
  std::vector<double> resample(scores.size()), means(kResamples);
  for (double& mean : means) {
    for (double& score : resample) score = scores[rng.index(std::ssize(scores))];
    mean = interquartile_mean(resample);
  }
  return {interquartile_mean(scores), quantile_of(means, 0.025), quantile_of(means, 0.975)};
}

}  // namespace wick::detail
