#pragma once
#include <wick/envs/env.h>

#include <filesystem>

namespace wick::detail {

/// What each choice in the observations, and then in the action, is counted from.
std::vector<int64_t> choice_starts(const EnvSpec& spec);

/// Throws unless the `saved` steps, from the file at `path`, could have come from this environment.
void check_replay_fits(const std::filesystem::path& path, const TensorDict& saved,
                       const EnvSpec& spec, const Key& action_key);

}  // namespace wick::detail
