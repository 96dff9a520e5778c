#pragma once
#include <wick/cli/detail/seed_plan.h>

namespace wick::detail {

/// What the folder of a sweep keeps, so that it can go on without its first command.
struct SweepPlan {
  /// One value of each swept key. A trial is one setting with one seed.
  struct Setting {
    std::vector<std::string> values;
    std::string config;  // Resolved, and without a seed.
  };

  std::filesystem::path folder;
  std::vector<std::string> keys;
  std::vector<Setting> settings;
  std::vector<int64_t> seeds;
  bool stops_early = true;
  std::optional<int64_t> jobs;
  std::string devices;

  /// Throws InputError if the file is damaged, or of a newer format.
  static SweepPlan load(const std::filesystem::path& folder);
  void save() const;

  /// Such as "setting_007", which is also its folder.
  std::string name_of(size_t setting) const;
  /// Such as "optimizer.lr=0.001 loss.gamma=0.9".
  std::string overrides_of(size_t setting) const;
  /// A setting's trials are a set of seeds.
  SeedPlan set_of(size_t setting) const;
};

bool is_sweep(const std::filesystem::path& folder);

}  // namespace wick::detail
