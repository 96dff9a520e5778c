#pragma once
#include <wick/trainers/detail/metrics_csv.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

constexpr const char* kConfigFile = "config.yaml";
constexpr const char* kCheckpointFile = "checkpoint.safetensors";
constexpr const char* kPolicyFile = "policy.safetensors";

/// The files of one run. While it lives, no other RunFolder in any process can have the folder.
class RunFolder {
 public:
  /// Takes the folder, creating it if need be, and writes nothing in it.
  explicit RunFolder(std::filesystem::path path);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Throws unless `path` is new or an empty folder.
  static void check_unused(const std::filesystem::path& path);

  /// Writes the config, and cuts the log back to its first `rows`.
  void begin(const std::string& config, int64_t rows);

  MetricsCsv& metrics() { return *metrics_; }
  std::filesystem::path operator/(const char* name) const { return path_ / name; }
  void write_summary(const Summary& summary) const;

 private:
  std::filesystem::path path_;
  int lock_;
  std::optional<MetricsCsv> metrics_;
};

}  // namespace wick::detail
