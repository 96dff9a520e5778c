#pragma once
#include <wick/config/detail/moving_keys.h>
#include <wick/config/detail/sections.h>
#include <wick/config/registry.h>
#include <wick/envs/gymnasium.h>

namespace wick::detail {

/// Whether the environment of this name runs in Python's workers.
bool runs_in_python(const std::string& name);

/// The `env` and `collector` sections.
class EnvRecipe {
 public:
  /// A run that `is_data_only` needs the spec of its data.
  EnvRecipe(const Config& root, const Registry& registry, uint64_t seed,
            const std::optional<EnvSpec>& data_spec = {});

  const std::string& name() const { return name_; }
  int64_t num_envs() const { return options_.num_envs; }
  bool has_workers() const { return collector_.workers > 0; }
  const Curriculum& curriculum() const { return moving_->curriculum(); }

  /// The training environments, or one worker's share of them, made at the first call.
  const std::shared_ptr<BatchedEnv>& batch();

  /// How many environments score this many episodes: no more than share a process in training.
  int64_t evaluation_size(int64_t episodes) const;
  /// Makes fresh environments. They need no transforms: a policy that is not exploring keeps within
  /// its bounds, and returns are of raw rewards.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation(int64_t size,
                                                          bool only_at_end = false) const;
  /// Adds the transforms. Without `fresh`, the training environments also serve for evaluation.
  Environments finish(const Agent& agent, int64_t steps, const EvalOptions& eval, bool fresh,
                      bool has_opponents = false);

 private:
  using Wrapper = std::function<std::shared_ptr<BatchedEnv>(std::shared_ptr<BatchedEnv>)>;
  /// What adds the transforms to a batch.
  Wrapper read_transforms(const Agent& agent);
  /// Only training needs it to be present.
  std::optional<Device> workers_device() const;
  EnvBatchOptions training_options() const;
  /// A batch that can follow the curriculum, if there is one.
  std::shared_ptr<BatchedEnv> make_moving(const EnvBatchOptions& options) const;
  /// Takes a step under its first values, so that a mistake in them shows before the run.
  void try_curriculum();
  void read_collector(const Config& section);
  /// Several agents have rewards of their own, which a transform would miss.
  void refuse_reward_transforms() const;
  void read_left_out(const GymEnvs& gym) const;

  Config root_, section_;
  std::string name_;
  std::shared_ptr<MovingKeys> moving_ = std::make_shared<MovingKeys>();
  std::function<EnvBatchFactory(const Config&)> read_task_;  // Empty without an environment.
  EnvBatchOptions options_;
  EnvBatchFactory make_;
  EnvKeys keys_;
  CollectorKeys collector_;
  std::shared_ptr<BatchedEnv> batch_;
  std::weak_ptr<GymEnvs> gym_;  // Inside that.
};

}  // namespace wick::detail
