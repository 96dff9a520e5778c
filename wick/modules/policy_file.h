#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <filesystem>

namespace wick {

/// Writes a policy's weights and input statistics, named as PyTorch would, with the specs and a
/// description of its architecture. The format is in docs/files.md.
void save_policy(const std::filesystem::path& path, Policy& policy, const EnvSpec& spec);

}  // namespace wick
