#pragma once
#include <wick/envs/env.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <set>

namespace wick::detail {

/// A cell for text of a user's. Nothing in it can end the cell, or be taken for a formula.
std::string csv_text(const std::string& name);

/// A table that grows by rows, and by columns when a new metric turns up. A metric that a row
/// lacks is an empty cell.
class MetricsCsv {
 public:
  /// Keeps the first `rows` rows of the file, if it has them, and drops the rest. What a
  /// spreadsheet saved is put back in Wick's own form; if it cannot be read, this throws and
  /// changes nothing.
  MetricsCsv(std::filesystem::path path, int64_t rows);
  void append(const Metrics& row);
  int64_t rows() const { return rows_; }
  void sync() const;

 private:
  /// Writes the file anew, with its first `rows_` rows and columns for the `next`.
  void rewrite(const Metrics& next);
  void add_column(const std::string& name);

  std::filesystem::path path_;
  std::vector<std::string> columns_;
  std::set<std::string> recased_;  // Columns whose own letter case is not yet known again.
  int64_t rows_;
  std::ofstream file_;
};

/// Gives `visit` each whole row of such a file, without the cells that hold no number, and returns
/// the metrics' names. The file may still be growing, or have been saved by a spreadsheet.
std::vector<std::string> read_metrics_csv(const std::filesystem::path& path,
                                          const std::function<void(const Metrics&)>& visit);

}  // namespace wick::detail
