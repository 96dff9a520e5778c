#pragma once
#include <wick/config/config.h>
#include <wick/trainers/off_policy.h>

// What a run starts from: init.from and replay.from.
namespace wick::detail {

/// The replay file of a run's folder, or else `source` itself.
std::filesystem::path replay_file(const std::filesystem::path& source);

/// `source` is a run's folder, a saved policy, or the PyTorch state dict of the policy's network.
/// Such a network gives actions in the environment's units, unless the config `settles_edition`.
void load_initial_policy(const Config& section, const Agent& agent,
                         const std::filesystem::path& source, bool settles_edition);

/// `source` is a run's folder, or a saved replay buffer.
void load_initial_replay(const Config& section, OffPolicyTrainer& trainer,
                         const std::filesystem::path& source);

}  // namespace wick::detail
