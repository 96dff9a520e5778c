#pragma once
// Opponents by name or by path: the `self_play` section, and eval.opponent.
#include <wick/config/registry.h>
#include <wick/trainers/self_play.h>

namespace wick::detail {

/// In any letter case. Null if there is none.
const Registry::OpponentEntry* find_opponent(const Registry& registry, const std::string& name);

/// A registered opponent, or else the policy of a run's folder or of a file, for all the agents. A
/// saved one does not explore.
Opponent load_opponent(const Registry& registry, const std::string& name, const EnvSpec& spec);

std::optional<SelfPlayOptions> read_self_play(const Config& root, const Registry& registry,
                                              const EnvSpec& spec, int64_t total_frames);

/// Empty if the policy is scored against itself.
std::string read_eval_opponent(const Config& root, const Registry& registry, bool has_self_play);
/// The same as an Arena takes it, or null.
std::shared_ptr<const Opponents> load_eval_opponent(const Config& root, const Registry& registry,
                                                    const std::string& name, const EnvSpec& spec);
/// The environments in an Arena, if they have opponents or several groups to report on.
std::shared_ptr<BatchedEnv> evaluation_arena(std::shared_ptr<BatchedEnv> envs,
                                             std::shared_ptr<const Opponents> opponents,
                                             uint64_t seed);

}  // namespace wick::detail
