#include <wick/trainers/detail/metrics_csv.h>

#include <wick/core/detail/file.h>
#include <wick/trainers/detail/printable.h>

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

constexpr std::array<const char*, 6> kFirstColumns = {
    "frames", "updates", "seconds", "episodes", "episode_return", "episode_length"};

std::string lower_case_name(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

struct CsvCell {
  std::string text;  // That of a number has a decimal point, and no marks between its thousands.
  std::optional<double> number;
};

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kMostTitleLines = 100;

std::string without_padding(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

/// "Episode Return " -> "episode_return"
std::string as_column_name(const std::string& text) {
  std::string name = lower_case_name(without_padding(text));
  std::ranges::replace(name, ' ', '_');
  return name;
}

bool is_known_column(const std::string& name) {
  return name == "eval_return" || std::count(kFirstColumns.begin(), kFirstColumns.end(), name) > 0;
}

bool has_digit(const std::string& text) {
  return text.find_first_of("0123456789") != std::string::npos;
}

bool means_no_value(const std::string& text) {
  static const std::set<std::string> kWords = {"", "-", "na", "n/a", "#n/a", "none", "null"};
  return kWords.contains(as_column_name(text));
}

/// Removes the marks of a number such as 1,234,567.5. Marks in any other places stay.
void ungroup_digits(std::string& text, std::string_view mark) {
  const size_t start = text.starts_with('-') ? 1 : 0;
  const auto digits_end = [&](size_t from) {
    return std::min(text.find_first_not_of("0123456789", from), text.size());
  };
  size_t end = digits_end(start);
  if (end == start || end > start + 3 || text[start] == '0') return;
  while (text.compare(end, mark.size(), mark) == 0 &&
         digits_end(end + mark.size()) == end + mark.size() + 3) {
    text.erase(end, mark.size());
    end += 3;
  }
}

/// The cell as a number with this decimal mark, if it is one.
std::optional<CsvCell> number_cell(const std::string& cell, char decimal_mark) {
  std::string text = without_padding(cell);
  if (text.starts_with("−")) text.replace(0, std::string_view("−").size(), "-");
  if (text.starts_with('+')) text.erase(0, 1);
  for (const char* mark : {decimal_mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'", "’"})
    ungroup_digits(text, mark);
  if (decimal_mark == ',') {
    if (text.find('.') != std::string::npos) return std::nullopt;
    std::ranges::replace(text, ',', '.');
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return CsvCell{lower_case_name(std::move(text)), value};
}

/// What the cells of a column can be read as.
struct ColumnSurvey {
  int64_t numbers = 0, texts = 0;
  bool has_points = false,
       has_commas = false;  // Some cell is a number only with that decimal mark.

  void add(const std::string& cell) {
    if (means_no_value(cell)) return;
    const bool point = number_cell(cell, '.').has_value(),
               comma = number_cell(cell, ',').has_value();
    ++(point || comma ? numbers : texts);
    has_points |= point && !comma;
    has_commas |= comma && !point;
  }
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

MetricsCsvReader::MetricsCsvReader(std::filesystem::path path, int64_t most_rows)
    : path_(std::move(path)), rows_left_(most_rows) {
  const std::ifstream file(path_, std::ios::binary);
  if (!file) throw_file_error("read", path_);
  std::ostringstream contents;
  contents << file.rdbuf();
  text_ = std::move(contents).str();
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  if (text_.find('\n') == std::string::npos) std::ranges::replace(text_, '\r', '\n');
  if (text_.find_first_not_of(" \r\n") == std::string::npos) {
    rows_left_ = 0;
    return;
  }
  find_header();
  survey_rows();
}

void MetricsCsvReader::fail(const std::string& problem) const {
  const auto line = std::ranges::count(std::string_view(text_).substr(0, record_start_), '\n') + 1;
  TORCH_CHECK_VALUE(false, path_.string(), ":", line, ": ", problem);
}

/// RFC 4180. A quote that is never closed leaves `at_` at npos.
std::vector<std::string> MetricsCsvReader::read_record() {
  record_start_ = at_;
  std::vector<std::string> cells(1);
  bool inside_quotes = false;
  while (at_ < text_.size()) {
    const char c = text_[at_++];
    if (inside_quotes) {
      const bool doubled = c == '"' && text_[at_] == '"';
      inside_quotes = c != '"' || doubled;
      if (inside_quotes) cells.back() += c;
      if (doubled) ++at_;
    } else if (c == '"' && without_padding(cells.back()).empty()) {
      cells.back().clear();
      inside_quotes = true;
    } else if (c == separator_) {
      cells.emplace_back();
    } else if (c == '\n') {
      break;
    } else if (c != '\r') {
      cells.back() += c;
    }
  }
  if (inside_quotes) at_ = std::string::npos;
  return cells;
}

void MetricsCsvReader::find_header() {
  size_t start = 0;
  for (int line = 0; line < kMostTitleLines && start < text_.size(); ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      separator_ = separator;
      at_ = start;
      names_ = read_record();
      if (names_.size() > 1 && std::ranges::count(names_, "frames", as_column_name) > 0)
        return restore_names();
    }
    start = std::min(text_.find('\n', start), text_.size()) + 1;
  }
  TORCH_CHECK_VALUE(false, path_.string(),
                    " is not the log of a run: it has no header with \"frames\" and other columns. "
                    "Restore the header, and save it as CSV in UTF-8.");
}

void MetricsCsvReader::restore_names() {
  for (std::string& name : names_) {
    name.erase(0, name.find_first_not_of(' '));
    name = unescape_unprintable(name.substr(name.starts_with('\'') ? 1 : 0));
  }
  const auto is_free = [&](const std::string& name) {
    return std::ranges::count(names_, name) == 0;
  };
  for (std::string& name : names_) {
    const std::string known = as_column_name(name);
    if (!is_known_column(known) || !is_free(known)) continue;
    name = known;
    recased_ = true;
  }
  std::set<std::string> seen;
  for (const std::string& name : names_) {
    if (!name.empty() && !seen.insert(name).second)
      fail("two columns are named \"" + escape_unprintable(name) + "\". Rename one.");
  }
  width_ = names_.size();
  frames_place_ = std::ranges::find(names_, "frames") - names_.begin();
}

/// Skips the lines that are no rows of a log: empty ones, notes, totals and one that was cut short.
bool MetricsCsvReader::read_row_record(std::vector<std::string>& cells) {
  while (rows_left_ > 0 && at_ < text_.size()) {
    cells = read_record();
    if (at_ == std::string::npos) fail("a quote is never closed. Close it, or remove it.");
    if (text_[at_ - 1] != '\n' && cells.size() < width_) return false;
    const bool is_remark =
        cells[0].starts_with('#') || std::ranges::none_of(cells, [](const std::string& cell) {
          return number_cell(cell, '.') || number_cell(cell, ',');
        });
    while (cells.size() > width_ && without_padding(cells.back()).empty()) cells.pop_back();
    const size_t found = cells.size();
    cells.resize(width_);
    const std::string frames = without_padding(cells[frames_place_]);
    const bool starts_as_number = frames.find_first_of("0123456789") == 0;
    if (!starts_as_number && (is_remark || (!frames.empty() && !has_digit(frames)))) continue;
    if (found > width_) {
      fail(c10::str("the row has ", found, " cells, and the header ", width_,
                    ". Name each column, and quote any cell that holds the separator."));
    }
    --rows_left_;
    return true;
  }
  return false;
}

/// Finds the columns of text and the decimal mark, and leaves out columns with nothing in them.
void MetricsCsvReader::survey_rows() {
  const auto start = std::pair(at_, rows_left_);
  std::vector<ColumnSurvey> surveys(width_);
  for (std::vector<std::string> cells; read_row_record(cells);) {
    for (size_t i = 0; i < width_; ++i) surveys[i].add(cells[i]);
  }
  std::tie(at_, rows_left_) = start;

  bool points = false, commas = false;
  const std::vector<std::string> header = std::exchange(names_, {});
  for (size_t i = 0; i < width_; ++i) {
    const ColumnSurvey& survey = surveys[i];
    if (header[i].empty() && survey.numbers + survey.texts == 0) continue;
    const bool is_text = !is_known_column(header[i]) && survey.texts >= survey.numbers;
    const std::string plain = as_column_name(header[i]);
    const bool is_free = std::ranges::count(header, plain) + std::ranges::count(names_, plain) == 0;
    names_.push_back(recased_ && !is_text && is_free ? plain : header[i]);
    columns_.push_back({i, is_text});
    points |= !is_text && survey.has_points;
    commas |= !is_text && survey.has_commas;
  }
  if (commas && !points) decimal_mark_ = ',';
  if (!commas && (points || separator_ == ',')) decimal_mark_ = '.';
}

CsvCell MetricsCsvReader::read_cell(const std::string& text, const std::string& name) const {
  const auto fail_at_cell = [&](const char* problem) {
    fail(c10::str("\"", escape_unprintable(text.substr(0, 80)), "\" under ",
                  escape_unprintable(name), problem));
  };
  const std::optional<CsvCell> point = number_cell(text, '.'), comma = number_cell(text, ',');
  if (point && comma && point->text != comma->text) {
    if (decimal_mark_ == 0)
      fail_at_cell(
          " may be a fraction or thousands. Save the file with commas between cells, decimal "
          "points, and no thousands separators.");
    return decimal_mark_ == '.' ? *point : *comma;
  }
  if (point || comma) return point ? *point : *comma;
  // A spreadsheet's own errors, such as #DIV/0!, are cells with no value.
  if (has_digit(text) && !text.starts_with('#'))
    fail_at_cell(" is not a number. Correct it, or format the column as plain numbers.");
  return {means_no_value(text) ? "" : text, std::nullopt};
}

bool MetricsCsvReader::read_row(std::vector<CsvCell>& row) {
  std::vector<std::string> cells;
  if (!read_row_record(cells)) return false;
  row.clear();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto [place, is_text] = columns_[i];
    row.push_back(is_text ? CsvCell{cells[place], std::nullopt}
                          : read_cell(cells[place], names_[i]));
    if (place != frames_place_ || !row.back().number) continue;
    if (std::exchange(frames_, *row.back().number) > *row.back().number)
      fail("this row has fewer frames than the one before. Sort the rows by frames.");
  }
  return true;
}

std::string text_cell(const std::string& text) {
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::ostringstream quoted;
  quoted << std::quoted(text, '"', '"');
  return quoted.str();
}

/// Names come from users' code. Nothing in one may end a cell or be taken for a formula. The guard
/// is itself guarded, so that no two names share a column.
std::string header_cell(const std::string& name) {
  std::string text = escape_unprintable(name);
  if (text.find_first_of("=+-@' ") == 0) text.insert(text.begin(), '\'');
  return text_cell(text);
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
  for (const std::string& name : columns_) cells.push_back(header_cell(name));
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
