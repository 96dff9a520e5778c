#pragma once
#include <wick/trainers/detail/metrics_csv.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

/// The files of one run.
class RunFolder {
 public:
  /// Creates the folder. One that has anything in it is an error.
  RunFolder(std::filesystem::path path, const std::string& config);

  /// Throws unless `path` is new or an empty folder.
  static void check_unused(const std::filesystem::path& path);

  MetricsCsv& metrics() { return metrics_; }
  std::filesystem::path policy() const { return path_ / "policy.safetensors"; }
  void write_summary(const Summary& summary) const;

 private:
  std::filesystem::path path_;
  MetricsCsv metrics_;
};

}  // namespace wick::detail
