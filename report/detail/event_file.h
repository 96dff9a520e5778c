#pragma once
#include <wick/envs/env.h>

#include <filesystem>
#include <fstream>

namespace wick::detail {

/// Scalars for TensorBoard. Each row reaches the file as it is appended.
class EventFile {
 public:
  /// Starts a new file in the folder, which supersedes those that Wick wrote there before.
  explicit EventFile(const std::filesystem::path& folder);
  /// The step is the row's "frames"; a row without that is left out.
  void append(const Metrics& row, double seconds_ago);

 private:
  void write_event(int64_t step, double seconds_ago, const std::string& payload);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace wick::detail
