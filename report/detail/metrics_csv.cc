#include <wick/report/detail/metrics_csv.h>

#include <wick/core/detail/file.h>
#include <wick/report/detail/metrics_csv_reader.h>
#include <wick/report/detail/printable.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <optional>
#include <sstream>
#include <utility>

namespace wick::detail {
namespace {

std::string text_cell(const std::string& text) {
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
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

// The guard is itself guarded, so that no two names share a column.
std::string csv_text(const std::string& name) {
  std::string text = escape_unprintable(name);
  if (text.find_first_of("=+-@' ") == 0) text.insert(text.begin(), '\'');
  return text_cell(text);
}

MetricsCsv::MetricsCsv(std::filesystem::path path, int64_t rows)
    : path_(std::move(path)), rows_(rows) {
  rewrite({});
}

void MetricsCsv::sync() const { sync_file(path_); }

void MetricsCsv::add_column(const std::string& name) {
  if (std::ranges::count(columns_, name) > 0) return;
  const auto guess = recased_.find(as_column_name(name));
  const auto column =
      guess == recased_.end() ? columns_.end() : std::ranges::find(columns_, *guess);
  if (column == columns_.end()) return columns_.push_back(name);
  *column = name;
  recased_.erase(guess);
}

void MetricsCsv::rewrite(const Metrics& next) {
  const int64_t wanted = std::exchange(rows_, 0);
  std::optional<MetricsCsvReader> old;
  if (wanted > 0 && exists(path_)) old.emplace(path_, wanted);
  if (old && !old->names().empty()) {
    columns_ = old->names();
    if (old->is_recased()) recased_.insert(columns_.begin(), columns_.end());
  } else if (columns_.empty()) {
    columns_.assign(kFirstColumns.begin(), kFirstColumns.end());
  }
  for (const auto& [name, value] : next) recased_.erase(name);
  for (const auto& [name, value] : next) add_column(name);

  std::vector<std::string> cells;
  for (const std::string& name : columns_) cells.push_back(csv_text(name));
  std::string text = c10::Join(",", cells) + '\n';
  for (std::vector<CsvCell> row; old && old->read_row(row); ++rows_) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (i < row.size()) text += text_cell(row[i].text);
      text += i + 1 < columns_.size() ? ',' : '\n';
    }
  }
  write_file(path_, text);
  file_ = std::ofstream(path_, std::ios::app);
}

void MetricsCsv::append(const Metrics& row) {
  const auto is_new = [&](const auto& entry) {
    return std::ranges::count(columns_, entry.first) == 0;
  };
  for (const auto& entry : row) recased_.erase(entry.first);
  if (std::ranges::any_of(row, is_new)) rewrite(row);
  std::vector<std::string> cells(columns_.size());
  for (const auto& [name, value] : row)
    cells[std::ranges::find(columns_, name) - columns_.begin()] = cell(value);
  if (!(file_ << c10::Join(",", cells) << '\n' << std::flush)) throw_file_error("write", path_);
  ++rows_;
}

std::vector<std::string> read_metrics_csv(const std::filesystem::path& path,
                                          const std::function<void(const Metrics&)>& visit) {
  MetricsCsvReader reader(path);
  for (std::vector<CsvCell> cells; reader.read_row(cells);) {
    Metrics row;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].number) row[reader.names()[i]] = *cells[i].number;
    }
    visit(row);
  }
  return reader.names();
}

}  // namespace wick::detail
