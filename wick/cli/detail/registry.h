#pragma once
#include <wick/cli/detail/context.h>
#include <wick/envs/env_batch.h>
#include <wick/objectives/functional.h>

// The names that a config can use.
namespace wick::detail {

struct NamedEnv {
  std::string name;
  EnvFactory make;
};

struct NamedLoss {
  std::string name;
  std::string summary;
  /// Reads `loss`, and any other section that it needs, through the context.
  std::function<Agent(const Config& loss, Context& context)> build;
  bool off_policy = false;
};

const std::vector<NamedEnv>& named_envs();
const std::vector<NamedLoss>& named_losses();

std::vector<NamedLoss> on_policy_losses();
std::vector<NamedLoss> off_policy_losses();

/// The entry that the section's `name` picks.
template <class Entry>
const Entry& pick_named(const Config& section, const std::vector<Entry>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.name);
  return entries[section.pick("name", names)];
}

inline const Choices<Distance> kDistances = {
    {"l1", Distance::kL1}, {"l2", Distance::kL2}, {"smooth_l1", Distance::kSmoothL1}};
inline const std::vector<std::string> kEstimatorNames = {"gae", "td0", "td1", "td_lambda",
                                                         "vtrace"};
inline const std::vector<std::string> kOptimizerNames = {"adam", "adamw", "rmsprop", "sgd"};

}  // namespace wick::detail
