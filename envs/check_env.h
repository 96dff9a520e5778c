#pragma once
#include <wick/envs/env_batch.h>

namespace wick {

struct CheckEnvOptions {
  int64_t steps = 600;  // Enough for a few episodes to end.
  uint64_t seed = 0;
  Device device = {};  // What the factory of a batched environment is asked for.
};

/// Plays random legal actions, and throws at the first thing that would mislead training:
///  - an observation that is unwritten, not finite or outside its spec;
///  - a reward that is not finite, or a mask with no legal action;
///  - a reset that disturbs the other environments of the batch;
///  - two runs from one seed that differ;
///  - saved state, if it is offered, from which the run does not continue exactly.
void check_env(const EnvFactory& make, const CheckEnvOptions& options = {});

template <std::derived_from<Env> E>
void check_env(const CheckEnvOptions& options = {}) {
  check_env([] { return std::make_unique<E>(); }, options);
}

/// The same for several agents. It names the agent whose observation or reward is at fault, and
/// also refuses an episode that goes on after everyone has stopped acting.
template <std::derived_from<MultiAgentEnv> E>
void check_env(const CheckEnvOptions& options = {}) {
  check_env([] { return JointEnv::of(std::make_unique<E>()); }, options);
}

/// The same for a batched environment. `make` is asked for batches of three.
void check_env(const EnvBatchFactory& make, const CheckEnvOptions& options = {});

}  // namespace wick
