#pragma once
#include <wick/envs/detail/child_process.h>
#include <wick/report/detail/curves.h>
#include <wick/report/detail/event_file.h>
#include <wick/report/detail/metrics_csv.h>
#include <wick/trainers/run_options.h>

namespace wick::detail {

constexpr const char* kConfigFile = "config.yaml";
constexpr const char* kCheckpointFile = "checkpoint.safetensors";
constexpr const char* kPolicyFile = "policy.safetensors";
constexpr const char* kBestPolicyFile = "best_policy.safetensors";
constexpr const char* kMetricsFile = "metrics.csv";
constexpr const char* kSummaryFile = "summary.json";

/// The files of one run. While it lives, no other RunFolder in any process can have the folder.
class RunFolder {
 public:
  /// Takes the folder, creating it if need be. It writes only a lock file, which goes with it.
  explicit RunFolder(std::filesystem::path path);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Throws unless `path` is new or an empty folder.
  static void check_unused(const std::filesystem::path& path);

  /// Creates the first of `base`, `base`_2, ... that does not exist. No two callers get the same.
  static std::filesystem::path claim_new_folder(const std::filesystem::path& base);

  /// Writes the config, and cuts the log back to its first `rows`. If the log cannot be read, it
  /// throws and changes nothing.
  void begin(const std::string& config, int64_t rows);

  /// Adds a row, which must have "frames", to the log and to TensorBoard's events.
  void log(const Metrics& row);
  int64_t rows() const { return metrics_->rows(); }
  /// Waits until the log is on the disk, and redraws the curve.
  void sync();

  std::filesystem::path operator/(const char* name) const { return path_ / name; }
  /// Redraws the curve too.
  void write_summary(const Summary& summary) const;

 private:
  /// Adds a row to the views of the log, which `begin` rebuilds from it.
  void show(const Metrics& row, double seconds_ago);
  void draw_curve() const;

  std::filesystem::path path_;
  Descriptor folder_lock_, file_lock_;
  std::optional<MetricsCsv> metrics_;
  std::optional<EventFile> events_;
  LearningCurve training_{"episode_return"}, evaluation_{"eval_return"};
};

}  // namespace wick::detail
