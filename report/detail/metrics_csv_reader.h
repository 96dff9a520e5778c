#pragma once
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace wick::detail {

constexpr std::array<const char*, 6> kFirstColumns = {
    "frames", "updates", "seconds", "episodes", "episode_return", "episode_length"};

/// "Episode Return " -> "episode_return"
std::string as_column_name(const std::string& text);

struct CsvCell {
  std::string text;  // That of a number has a decimal point, and no marks between its thousands.
  std::optional<double> number;
};

/// Reads a run's log as Wick wrote it, or as a spreadsheet saved it. What it cannot be sure of is a
/// c10::ValueError that names the line.
class MetricsCsvReader {
 public:
  /// Nothing after the first `most_rows` rows is looked at.
  explicit MetricsCsvReader(std::filesystem::path path, int64_t most_rows = INT64_MAX);

  /// None if the file is empty.
  const std::vector<std::string>& names() const { return names_; }
  /// Whether the header was retyped, so that columns of numbers are named in lower_case.
  bool is_recased() const { return recased_; }
  /// A cell for each name. Returns false after the last row.
  bool read_row(std::vector<CsvCell>& row);

 private:
  struct Column {
    size_t place;  // In the file.
    bool is_text;
  };

  std::vector<std::string> read_record();
  bool read_row_record(std::vector<std::string>& cells);
  void find_header();
  void restore_names();
  void survey_rows();
  CsvCell read_cell(const std::string& text, const std::string& name) const;
  [[noreturn]] void fail(const std::string& problem) const;

  std::filesystem::path path_;
  std::string text_;
  int64_t rows_left_;
  size_t at_ = 0, record_start_ = 0;
  char separator_ = ',';
  char decimal_mark_ = 0;  // 0 if the file does not show which it uses.
  size_t width_ = 0, frames_place_ = 0;
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  bool recased_ = false;
  double frames_ = 0;
};

}  // namespace wick::detail
