#pragma once
#include <wick/config/registry.h>
#include <wick/trainers/embedded_agent.h>
#include <wick/trainers/multi_agent.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>

#include <variant>

// From a config to an agent, with no need of an environment or a command line.
namespace wick {

/// An agent, and all that its config says of how to train it. Change what you like before using it.
struct AgentSetup {
  Agent agent;
  /// The `trainer` and `replay` sections. A loop of your own must apply them itself.
  std::variant<OnPolicyOptions, OffPolicyOptions> loop;
  RunOptions run;             // Its `config` is the resolved one. Its `folder` is for you to set.
  int64_t num_envs = 1;       // For you to make.
  bool clip_actions = false;  // Whether the environments need a ClipAction transform.
  std::filesystem::path replay_from;  // Empty if there is none.
  std::vector<std::string> notes;     // What the user should know, such as keys without effect.
  /// For several agents, these stand in for `agent`, `loop` and the run's `learner`.
  std::vector<GroupAgent> groups = {};
  std::optional<SelfPlayOptions> self_play = {};
};

/// Checks the config, and builds its agent for environments of this spec, on the config's device.
/// The spec is taken as it is, so `env.name` is not needed, and a key that would make or change
/// environments gets a note. It seeds LibTorch's global generator, for layers that draw from it.
/// For several agents, give it MultiAgentSpec::joint().
AgentSetup make_agent(const Config& config, const EnvSpec& spec, const Registry& registry = {});

/// The trainer that the setup calls for, with the steps of `replay_from` loaded. It clips the
/// actions of `envs.training` if the setup says so.
std::unique_ptr<Trainer> make_trainer(Environments envs, AgentSetup setup);

/// The same for a simulator that owns the loop.
std::unique_ptr<EmbeddedAgent> make_embedded_agent(EnvSpec spec, AgentSetup setup,
                                                   const EmbeddedOptions& options = {});

}  // namespace wick
