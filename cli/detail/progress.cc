#include <wick/cli/detail/progress.h>

#include <wick/report/detail/printable.h>

#include <unistd.h>
#include <indicators/progress_bar.hpp>
#include <indicators/terminal_size.hpp>

#include <iomanip>
#include <iostream>

namespace wick::detail {
namespace {

/// The return, or else what a run without episodes can be judged by.
std::string headline(const Metrics& row, std::optional<double> episode_return) {
  if (episode_return) return "return " + with_decimals(*episode_return, 1);
  for (const std::string name : {"holdout/loss_bc", "loss_bc", "loss_qvalue"}) {
    if (row.contains(name)) return name + " " + with_decimals(row.at(name), 3);
  }
  return "no return yet";
}

}  // namespace

std::string with_decimals(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string with_commas(double count) {
  std::string digits = with_decimals(count, 0);
  for (auto i = std::ssize(digits) - 3; i > 0; i -= 3) digits.insert(digits.begin() + i, ',');
  return digits;
}

std::string score_text(const EpisodeStats& score) {
  return c10::str("return ", with_decimals(score.return_mean, 1), " ± ",
                  with_decimals(score.return_std, 1), " over ", score.episodes,
                  score.episodes == 1 ? " episode" : " episodes",
                  score.cut > 0 ? c10::str(", of which ", score.cut, " did not end and ",
                                           score.cut == 1 ? "was" : "were", " cut short")
                                : "");
}

std::string score_text(const SeedScore& score) {
  std::string mean = "interquartile mean " + with_decimals(score.iqm, 1);
  if (std::isnan(score.low)) return mean;
  return c10::str(mean, ", 95% interval ", with_decimals(score.low, 1), " to ",
                  with_decimals(score.high, 1));
}

std::string logged_text(const Metrics& logged) {
  std::ostringstream text;
  text << std::setprecision(4);
  for (const auto& [name, mean] : logged)
    text << "  " << escape_unprintable(name) << ' ' << mean << '\n';
  return text.str();
}

Progress::Progress(int64_t total_frames, std::ostream& out)
    : total_frames_(total_frames), out_(out) {
  // The text beside the bar takes up to 70 columns, and a line that wraps cannot be redrawn.
  const size_t columns =
      &out == &std::cout && isatty(STDOUT_FILENO) ? indicators::terminal_width() : 0;
  if (columns < 78) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::BarWidth{std::min<size_t>(columns - 68, 30)}, option::Fill{"="}, option::Lead{">"},
      option::ShowPercentage{true});
}

Progress::~Progress() { end_bar_line(); }

void Progress::end_bar_line() {
  if (std::exchange(mid_line_, false)) out_ << '\n' << std::flush;
}

void Progress::note(const std::string& line) {
  end_bar_line();
  out_ << line << '\n' << std::flush;
}

void Progress::show(const Metrics& row) {
  if (const auto latest = row.find("episode_return"); latest != row.end())
    episode_return_ = latest->second;
  const double frames = row.at("frames"),
               done = std::min(frames / static_cast<double>(total_frames_), 1.0);
  const auto now = std::chrono::steady_clock::now();
  const auto tenth = static_cast<int64_t>(10 * done);
  const auto pause = bar_ ? std::chrono::milliseconds(50) : std::chrono::milliseconds(30'000);
  const bool first = shown_at_ == std::chrono::steady_clock::time_point();
  if (!first && tenth == shown_tenth_ && now - shown_at_ < pause) return;
  shown_tenth_ = tenth;
  shown_at_ = now;

  const std::string text =
      c10::str(with_commas(frames), " frames  ", headline(row, episode_return_), "  ",
               with_commas(frames / row.at("seconds")), " frames/s");
  const auto percent = static_cast<size_t>(100 * done);
  if (!bar_) {
    out_ << std::setw(3) << percent << "%  " << text << '\n' << std::flush;
    return;
  }
  bar_->set_option(indicators::option::PostfixText{text});
  bar_->set_progress(percent);
  mid_line_ = percent < 100;
}

}  // namespace wick::detail
