#pragma once
// The networks that init.from can start a run from: Wick's own, and Stable-Baselines3's.
#include <wick/config/detail/network_transfer.h>
#include <wick/config/registry.h>

namespace wick::detail {

/// How a policy turns its network's output into an action.
struct PolicyHead {
  enum class Kind {
    kBest,      // It takes the choice with the highest output.
    kClipped,   // The first outputs are the action, in `units`.
    kSquashed,  // The same after tanh.
    kOther
  };
  Kind kind = Kind::kOther;
  Scaling units;
  torch::Tensor log_std;  // In those units, if it is a parameter.
  std::string settings;   // Its description, without the network.
};

PolicyHead head_of(const NetworkPolicy& policy, const Spec& action);

struct SavedCritic {
  bool reads_action;
  NetworkWeights weights;
  std::shared_ptr<ValueNorm> norm;
};

struct SavedAgent {
  NetworkWeights policy;
  PolicyHead head;
  std::vector<SavedCritic> critics;
  torch::Tensor log_alpha;
  std::optional<bool> normalizes_rewards;
  std::string activation;  // What it probably has, where `policy.layers` does not say.
  std::vector<std::shared_ptr<Module>> modules;  // That those point into.
};

/// The ValueNorm of the critic that has this network, or null.
std::shared_ptr<ValueNorm> value_norm_of(const LossModule& loss, const TensorDictModule& network);

/// The agent in the checkpoint of a run, with its loss's weights.
struct TrainedAgent {
  Agent agent;
  EnvSpec spec;
  Context::Networks networks;
  torch::Tensor log_alpha;
  bool normalizes_rewards = false;
};
/// Errors say that the `asker` needs what is missing.
TrainedAgent load_trained_agent(const std::filesystem::path& folder, const Registry& registry,
                                const char* asker);

/// Adds the policy of a policy file.
void add_saved_policy(SavedAgent& agent, const std::filesystem::path& path, const Spec& action);
/// Adds the critics in the checkpoint of a run.
void add_saved_critics(SavedAgent& agent, const std::filesystem::path& folder,
                       const Registry& registry);

/// The state dict of a policy of Stable-Baselines3's PPO, A2C, DQN, SAC, TD3 or DDPG. Nothing if
/// the names are not those.
std::optional<SavedAgent> sb3_agent(const NamedTensors& tensors, const Spec& action);

}  // namespace wick::detail
