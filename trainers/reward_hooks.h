#pragma once
#include <wick/objectives/gail.h>
#include <wick/objectives/rnd.h>
#include <wick/replay/replay_buffer.h>
#include <wick/trainers/hook.h>
#include <wick/trainers/learner.h>

// Hooks that train a model of their own beside any loss, and pay the agent by it.
namespace wick {

/// How such a model learns from each batch that it pays for.
struct RewardModelOptions {
  double lr = 3e-4;
  int64_t epochs = 1;
  int64_t minibatch_size = 256;
  uint64_t seed = 0;

  Fields fields() {
    return {{"lr", lr, kNotNegative, "Adam's learning rate for the model."},
            {"epochs", epochs, kPositive, "Its passes over each batch."},
            {"minibatch_size", minibatch_size, kPositive, "The steps in each of its updates."}};
  }
};

/// A loss with its own optimizer, for a hook to hold. Its terms are logged under "<name>/".
class RewardModel final : public Stateful {
 public:
  RewardModel(std::string name, std::shared_ptr<LossModule> loss,
              const RewardModelOptions& options);

  /// Makes the epochs. `complete` may add to each minibatch.
  void learn(const TensorDict& batch, const std::function<void(TensorDict&, Rng&)>& complete = {});
  void add_metrics(Metrics& row);
  void expose(State& state) override;

 private:
  std::string name_;
  RewardModelOptions options_;
  Learner learner_;
  Rng rng_;
};

struct NoveltyOptions {
  Schedule coeff = {.start = 0.3, .end = 0.3};
  double max_novelty = 10;
  RewardModelOptions model;

  Fields fields() {
    return Fields{{"coeff", coeff, kNotNegative, "The bonus for a novelty of 1."},
                  {"max_novelty", max_novelty, kPositive, "A limit on the novelty."}} +
           model.fields();
  }
};

/// Adds coeff · novelty to each reward, where the novelty is an RNDLoss's error over the deviation
/// of all errors so far. Off-policy, it does so for each sample, so old steps lose their bonus.
/// Unlike in the paper, the bonus shares the task's critic and discount.
class NoveltyBonus final : public Hook {
 public:
  explicit NoveltyBonus(std::shared_ptr<RNDLoss> loss, const NoveltyOptions& options = {});

  void before_estimate(TrainingRun& run, TensorDict& batch) override;
  void add_metrics(TrainingRun& /*run*/, Metrics& row) override { model_.add_metrics(row); }
  LossModule* own_loss() const override { return loss_.get(); }
  void expose(State& state) override;

 private:
  NoveltyOptions options_;
  std::shared_ptr<RNDLoss> loss_;
  RewardModel model_;
  Normalizer errors_{1};
};

struct GAILRewardOptions {
  double task_reward_coeff = 0;
  RewardModelOptions model;

  Fields fields() {
    return {{"task_reward_coeff", task_reward_coeff, kNotNegative,
             "The weight of the environment's own reward, beside the discriminator's."},
            {"discriminator", model.fields()}};
  }
};

/// Trains a discriminator on each batch against the expert's steps, and then replaces the batch's
/// rewards by its own. Checkpoints do not have the demonstrations.
class GAILReward final : public Hook {
 public:
  GAILReward(std::shared_ptr<GAILLoss> loss, std::shared_ptr<const ReplayBuffer> demonstrations,
             const GAILRewardOptions& options = {});

  void before_estimate(TrainingRun& run, TensorDict& batch) override;
  void add_metrics(TrainingRun& /*run*/, Metrics& row) override { model_.add_metrics(row); }
  LossModule* own_loss() const override { return loss_.get(); }
  void expose(State& state) override { model_.expose(state); }

 private:
  double task_weight_;
  std::shared_ptr<GAILLoss> loss_;
  std::shared_ptr<const ReplayBuffer> demonstrations_;
  RewardModel model_;
};

}  // namespace wick
