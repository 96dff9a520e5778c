#pragma once
#include <wick/config/detail/document.h>

#include <cstdint>

namespace wick::detail {

constexpr const char* kSeedsFile = "seeds.yaml";
constexpr const char* kSeedsRecipeFile = "recipe.yaml";

/// What the folder of a set of seeds keeps, so that the set can go on without its first command.
struct SeedPlan {
  std::filesystem::path folder;
  std::vector<int64_t> seeds;
  std::optional<int64_t> jobs;  // Empty: as many as the cores or devices allow.
  std::string devices;          // As for --devices. Empty: the config's device.
  Node config;                  // Resolved, and without a seed.

  /// Throws InputError if the files are damaged, or of a newer format.
  static SeedPlan load(const std::filesystem::path& folder);
  void save() const;

  std::filesystem::path run_folder(int64_t seed) const;
  std::filesystem::path log_file(int64_t seed) const;
  /// The overrides that bring a seed that has started to the set's config.
  std::vector<std::string> changes_for(int64_t seed) const;
};

}  // namespace wick::detail
