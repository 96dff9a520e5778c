#pragma once
#include <wick/collectors/episodes.h>
#include <wick/report/detail/statistics.h>
#include <wick/trainers/trainer.h>

#include <chrono>

namespace indicators {
class ProgressBar;
}

namespace wick::detail {

/// Shows a run: as a bar if `out` is standard output on a terminal, and otherwise as about ten
/// lines.
class Progress {
 public:
  Progress(int64_t total_frames, std::ostream& out);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const Metrics& row);
  /// Prints a line of its own.
  void note(const std::string& line);

 private:
  void end_bar_line();

  int64_t total_frames_;
  std::ostream& out_;
  std::unique_ptr<indicators::ProgressBar> bar_;
  std::chrono::steady_clock::time_point shown_at_;
  int64_t shown_tenth_ = 0;
  bool mid_line_ = false;
  std::optional<double> episode_return_;
};

/// 1234567 -> "1,234,567"
std::string with_commas(double count);
std::string with_decimals(double value, int decimals);
std::string score_text(const EpisodeStats& score);
std::string score_text(const SeedScore& score);
/// A line for each value that the environments logged.
std::string logged_text(const Metrics& logged);

}  // namespace wick::detail
