#include <wick/trainers/detail/metrics_csv.h>

#include <wick/core/detail/file.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace wick::detail {
namespace {

/// Names come from users' code. Nothing in one may end a cell or be taken for a formula.
std::string column_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c == ',' || c == '"'; }, '_');
  return name.find_first_of("=+-@") == 0 ? "'" + name : name;
}

std::string cell(double value) {
  std::array<char, 32> text{};
  const bool whole = std::abs(value) < 1e15 && value == std::floor(value);
  char* const end = text.data() + text.size();
  return {text.data(),
          (whole ? std::to_chars(text.data(), end, static_cast<int64_t>(value))
                 : std::to_chars(text.data(), end, value, std::chars_format::general, 7))
              .ptr};
}

}  // namespace

MetricsCsv::MetricsCsv(std::filesystem::path path, int64_t rows)
    : path_(std::move(path)),
      columns_{"frames", "updates", "seconds", "episodes", "episode_return", "episode_length"},
      rows_(rows) {
  if (std::string header; rows > 0 && std::getline(std::ifstream(path_), header)) {
    columns_.clear();
    std::istringstream names(header);
    for (std::string name; std::getline(names, name, ',');) columns_.push_back(name);
  }
  rewrite();
}

void MetricsCsv::sync() const { sync_file(path_); }

void MetricsCsv::rewrite() {
  std::string text = c10::Join(",", columns_) + '\n', line;
  std::ifstream old(path_);
  std::getline(old, line);
  const int64_t wanted = std::exchange(rows_, 0);
  for (; rows_ < wanted && std::getline(old, line) && !old.eof(); ++rows_) {
    const size_t cells = std::ranges::count(line, ',') + 1;
    text += line + std::string(columns_.size() - std::min(cells, columns_.size()), ',') + '\n';
  }
  write_file(path_, text);
  file_ = std::ofstream(path_, std::ios::app);
}

void MetricsCsv::append(const Metrics& row) {
  const size_t known = columns_.size();
  std::vector<std::string> cells(known);
  for (const auto& [name, value] : row) {
    const std::string column = column_name(name);
    const size_t index = std::ranges::find(columns_, column) - columns_.begin();
    if (index == columns_.size()) columns_.push_back(column);
    cells.resize(columns_.size());
    cells[index] = cell(value);
  }
  if (columns_.size() > known) rewrite();
  if (!(file_ << c10::Join(",", cells) << '\n' << std::flush)) throw_file_error("write", path_);
  ++rows_;
}

}  // namespace wick::detail
