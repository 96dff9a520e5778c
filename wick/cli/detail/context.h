#pragma once
#include <wick/cli/detail/config.h>
#include <wick/modules/mlp.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

/// What an algorithm gets to build its agent from a config.
class Context {
 public:
  Context(Config root, const BatchedEnv& envs, RunOptions& run);

  const Config& root() const { return root_; }
  const EnvSpec& spec() const { return spec_; }
  int64_t num_envs() const { return num_envs_; }
  int64_t total_frames() const { return run_.total_frames; }

  /// Sets what the `network` section means by default. Call it before asking for a network.
  void default_network(const MLPOptions& options) { defaults_ = options; }

  struct Role {
    std::string name;  // Its overrides are under network.<name>.
    int64_t outputs;
    double output_gain = 1;
    bool reads_action = false;
    double noisy_sigma = 0;
  };
  /// A new network from the observation to `role.outputs` numbers. All of an agent's networks
  /// share one input normaliser, if the config asks for one, and one trunk after `share_trunk`.
  std::shared_ptr<TensorDictModule> network(const Role& role);
  /// The same with dueling streams, which take the last hidden layer each and share those before
  /// it. `atoms` of the outputs belong to each action. Only the streams are noisy.
  std::shared_ptr<TensorDictModule> dueling_network(const Role& role, int64_t atoms);
  /// Reads network.shared_trunk. If it is set, the hidden layers become a trunk.
  void share_trunk();

  /// Reads a coefficient of the loss, which may have a schedule.
  void coefficient(const Config& section, const std::string& key, double& value, Range range);

  /// Fail on loss.name unless the environment's action is of that kind.
  void require_discrete_action() const;
  void require_continuous_action() const;

 private:
  MLPOptions layer_options();
  MLPOptions role_options(const Role& role, const Config& own);
  /// `head`, after the shared stages.
  std::shared_ptr<TensorDictModule> after_shared(std::shared_ptr<TensorDictModule> head) const;
  /// Adds a shared stage of these hidden layers.
  void add_trunk(const Config& section, MLPOptions options);
  std::shared_ptr<MLP> make_mlp(const Config& section, const MLPOptions& options);

  Config root_;
  EnvSpec spec_;
  int64_t num_envs_;
  RunOptions& run_;
  Rng rng_;
  MLPOptions defaults_;
  Sequence::Stages shared_;  // The stages that every network starts with,
  std::vector<std::string> shared_names_;
  Key features_ = "observation";  // and what they give.
  int64_t feature_count_ = 0;
  bool has_trunk_ = false;
};

}  // namespace wick::detail
