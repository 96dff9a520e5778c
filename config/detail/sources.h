#pragma once
#include <wick/config/config.h>
#include <wick/trainers/off_policy.h>

// The steps that a run starts from: replay.from.
namespace wick::detail {

/// The replay file of a run's folder, or else `source` itself.
std::filesystem::path replay_file(const std::filesystem::path& source);

/// `source` is a run's folder, or a saved replay buffer.
void load_initial_replay(const Config& section, OffPolicyTrainer& trainer,
                         const std::filesystem::path& source);

}  // namespace wick::detail
