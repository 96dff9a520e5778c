#pragma once
#include <wick/config/config.h>
#include <wick/modules/actors.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/mlp.h>
#include <wick/modules/q_actors.h>
#include <wick/objectives/td_loss.h>
#include <wick/trainers/off_policy.h>

namespace wick {

class Registry;
namespace detail {
class NetworkBuilder;
}

/// A network that a loss asks for.
struct Role {
  std::string name;  // Its overrides are under network.<name>.
  int64_t outputs;
  double output_gain = 1;
  bool reads_action = false;  // It then gets a continuous action in standard units.
  double noisy_sigma = 0;
  /// For a model beside the agent. It has no trunk or memory, and only network.<name> applies.
  bool stands_alone = false;
  bool reads_state = false;  // With several agents, it also gets the global state.
};

/// Whom a loss is for, in a run of several agents.
struct GroupInfo {
  std::string name;
  int64_t count;      // Of the whole group.
  int64_t team_size;  // The agents that a loss for teams mixes.
  bool share_weights;
  Spec state;
};

/// What a loss's factory gets, to build its agent from a config. While it runs, the run's device is
/// the default one, so Wick's modules are made there.
class Context {
 public:
  Context(Config root, const Registry& registry, EnvSpec spec, int64_t num_envs, RunOptions& run);
  Context(Config root, const Registry& registry, const BatchedEnv& envs, RunOptions& run)
      : Context(std::move(root), registry, envs.spec(), envs.size(), run) {}
  ~Context();

  const Config& root() const { return root_; }
  /// For a factory that builds on another's agent.
  const Registry& registry() const { return registry_; }
  const EnvSpec& spec() const { return spec_; }
  torch::Device device() const { return device_; }
  int64_t num_envs() const { return num_envs_; }
  int64_t total_frames() const { return run_.total_frames; }
  /// What the config's edition has networks and losses measure actions in.
  Units units() const;
  /// The stream that first weights are drawn from.
  Rng& rng();

  /// Sets what the `network` section means by default. Call it before asking for a network.
  void default_network(const MLPOptions& options, const std::string& name = "mlp");
  /// What the `trainer` and `replay` sections start from, for an off-policy loss to change.
  OffPolicyOptions& default_loop() { return default_loop_; }
  /// A buffer that gets the observations and actions of replay.from before training starts, for a
  /// loss that is not off-policy.
  std::shared_ptr<ReplayBuffer> demonstrations();
  bool wants_demonstrations() const { return demonstrations_ != nullptr; }
  /// Reads network.shared_trunk. If it is set, the encoders and hidden layers become a trunk. After
  /// this call the networks share one network.recurrent; without it, each gets its own.
  void share_trunk();
  /// A new network from the observation to `role.outputs` numbers. All of an agent's networks
  /// share one input normaliser, if the config asks for one, and one trunk after `share_trunk`.
  std::shared_ptr<TensorDictModule> network(const Role& role);
  /// The same with dueling streams, which take the last hidden layer each and share those before
  /// it. `atoms` of the outputs belong to each action. Only the streams are noisy.
  std::shared_ptr<TensorDictModule> dueling_network(const Role& role, int64_t atoms);

  using Networks = std::vector<std::pair<Role, std::shared_ptr<TensorDictModule>>>;
  /// Those so far, in order.
  const Networks& networks() const;
  /// Each recurrent layer that those have been given, after the stages that lead to it. A config's
  /// agent collects with a MemoryKeeper for any that its policy does not run.
  const Sequence::Stages& memories() const;

  /// A stochastic actor for the environment's action, from `policy` and network.actor.
  std::shared_ptr<Actor> actor();
  /// From the `estimator` section.
  std::shared_ptr<ValueEstimator> estimator(const std::shared_ptr<Actor>& actor,
                                            const std::shared_ptr<Critic>& critic,
                                            const std::string& default_name = "gae") const;
  /// `policy` with exploration.epsilon, which by default falls from 1 to 0.05 in a tenth of the
  /// run.
  std::shared_ptr<Policy> epsilon_greedy(std::shared_ptr<Policy> policy) const;

  /// The squashed actor of SAC, from `policy` and network.actor.
  std::shared_ptr<TanhNormalActor> squashed_actor();
  /// Q-networks of a continuous action, from network.qvalue.
  Critics q_critics(int64_t count, int64_t outputs = 1);
  /// `actor` with the noise that the `exploration` section asks for.
  std::shared_ptr<Policy> action_noise(std::shared_ptr<DeterministicActor> actor) const;

  /// The network of a Q-value actor, with so many outputs for each discrete action. It obeys
  /// network.dueling and network.noisy_sigma.
  std::shared_ptr<TensorDictModule> q_network(int64_t outputs_per_action = 1);
  /// What explores for an actor on that network: its noisy layers, ε-greedy, or both.
  std::shared_ptr<Policy> q_explorer(std::shared_ptr<QValueActor> actor) const;

  /// Reads a field table. Its coefficients may have schedules.
  void read(const Config& section, const Fields& fields);
  /// Reads a coefficient that the loss registers under the name `key`. It may have a schedule.
  void coefficient(const Config& section, const std::string& key, double& value, Range range = {});

  /// With several agents, `spec()` is that of one, and this says more. It fails on loss.name in a
  /// run of one agent.
  const GroupInfo& group() const;
  void set_group(GroupInfo group) { group_ = std::move(group); }
  /// The spec of "state", which the loss's batches then have.
  const Spec& read_state();
  bool reads_state() const { return reads_state_; }
  /// For a loss of teams. `build` gives the policy and the explorer of one agent, and is called
  /// once, or for each if they do not share weights. The result has those as GroupPolicies.
  Agent team(const std::function<Agent(Context&)>& build);

  /// Fail on loss.name unless the environment's action is of that kind.
  void require_discrete_action() const;
  void require_continuous_action() const;

 private:
  Config root_;
  const Registry& registry_;
  EnvSpec spec_;
  torch::Device device_ = default_device();
  int64_t num_envs_;
  RunOptions& run_;
  std::unique_ptr<detail::NetworkBuilder> networks_;
  OffPolicyOptions default_loop_;
  std::shared_ptr<ReplayBuffer> demonstrations_;
  std::optional<GroupInfo> group_;
  bool reads_state_ = false;
};

/// The key `num_qvalue_nets`, for a loss with an ensemble.
struct EnsembleSize {
  int64_t num_qvalue_nets = 2;

  Fields fields() {
    return {{"num_qvalue_nets",
             num_qvalue_nets,
             {.low = 1, .high = 256},
             "The Q-networks in the ensemble."}};
  }
};

/// Reads `target: {tau, period}` from a loss's section.
void read_target(const Config& loss, TargetRule& rule);

}  // namespace wick
