#include <wick/report/detail/metrics_csv_reader.h>

#include <wick/core/detail/file.h>
#include <wick/report/detail/printable.h>

#include <c10/util/Exception.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

namespace wick::detail {
namespace {

std::string lower_case_name(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kMostTitleLines = 100;

std::string without_padding(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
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

}  // namespace

std::string as_column_name(const std::string& text) {
  std::string name = lower_case_name(without_padding(text));
  std::ranges::replace(name, ' ', '_');
  return name;
}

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

}  // namespace wick::detail
