#pragma once
// Runs that learn from replay.from alone, with no environment.
#include <wick/config/detail/sources.h>
#include <wick/config/registry.h>

namespace wick::detail {

constexpr const char* kNoEnv = "none";

/// Whether env.name is "none", or is left out beside replay.from.
bool is_data_only(const Config& root, const Registry& registry);

/// The spec that the data suggest, as env.action overrides it. A run that resumes has it in its
/// `policy_file`.
EnvSpec read_data_spec(const Config& root, InitialSteps& steps,
                       const std::filesystem::path& policy_file);

/// Makes batches that have this spec, and cannot be stepped.
EnvBatchFactory absent_envs(const EnvSpec& spec);

}  // namespace wick::detail
