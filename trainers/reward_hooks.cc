#include <wick/trainers/reward_hooks.h>

#include <wick/core/checks.h>
#include <wick/core/minibatches.h>
#include <wick/trainers/training_run.h>

namespace wick {
namespace {

/// `rows`, a Tensor or a TensorDict with one for each step, without those of discarded steps.
template <class Rows>
Rows kept_rows(const TensorDict& batch, const Rows& rows) {
  const torch::Tensor* discarded = batch.find("discarded");
  return discarded ? rows.index({discarded->squeeze(-1).logical_not()}) : rows;
}

}  // namespace

RewardModel::RewardModel(std::string name, std::shared_ptr<LossModule> loss,
                         const RewardModelOptions& options)
    : name_(std::move(name)),
      options_(checked(options)),
      learner_(std::move(loss), {.update = {.optimizer = AdamOptions{.lr = options.lr}}}),
      rng_(communicator().own_seed(options.seed), name_) {}

void RewardModel::learn(const TensorDict& batch,
                        const std::function<void(TensorDict&, Rng&)>& complete) {
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    const Minibatches all(batch, options_.minibatch_size, rng_);
    // Ranks must make the same number of updates, though their batches may differ in size.
    const auto count = static_cast<int64_t>(
        std::ranges::min(communicator().gather_numbers(static_cast<double>(all.count()))));
    for (int64_t i = 0; i < count; ++i) {
      TensorDict minibatch = all[i];
      if (complete) complete(minibatch, rng_);
      learner_.update(minibatch);
    }
  }
}

void RewardModel::add_metrics(Metrics& row) {
  for (const auto& [name, value] : learner_.take_metrics()) row[name_ + "/" + name] = value;
}

void RewardModel::expose(State& state) {
  state.add("learner", learner_);
  state.add("rng", rng_);
}

NoveltyBonus::NoveltyBonus(std::shared_ptr<RNDLoss> loss, const NoveltyOptions& options)
    : options_(checked(options)),
      loss_(not_null(std::move(loss), "NoveltyBonus needs an RNDLoss.")),
      model_("rnd", loss_, options.model) {
  errors_.to(parameter_options(*loss_).value_or(default_options()).device());
}

void NoveltyBonus::before_estimate(TrainingRun& run, TensorDict& batch) {
  const TensorDict steps = batch.select(loss_->in_keys()), kept = kept_rows(batch, steps);
  {
    const torch::NoGradGuard no_grad;
    loss_->observe(kept);
    const torch::Tensor error = loss_->forward(steps).at("error").unsqueeze(-1);
    errors_.update(kept_rows(batch, error));
    const torch::Tensor novelty = (error / errors_.scale()).clamp_max(options_.max_novelty);
    const torch::Tensor& reward = batch.at("next.reward");
    batch.set("next.reward", reward + options_.coeff(run.frames()) * novelty.view_as(reward));
  }
  model_.learn(kept);
}

void NoveltyBonus::expose(State& state) {
  model_.expose(state);
  state.add("errors", errors_);
}

GAILReward::GAILReward(std::shared_ptr<GAILLoss> loss,
                       std::shared_ptr<const ReplayBuffer> demonstrations,
                       const GAILRewardOptions& options)
    : task_weight_(checked(options).task_reward_coeff),
      loss_(not_null(std::move(loss), "GAILReward needs a GAILLoss.")),
      demonstrations_(not_null(std::move(demonstrations), "GAILReward needs demonstrations.")),
      model_("discriminator", loss_, options.model) {}

void GAILReward::before_estimate(TrainingRun& run, TensorDict& batch) {
  TORCH_CHECK_VALUE(demonstrations_->size() > 0, "GAIL's buffer of demonstrations is empty.");
  const Keys keys = loss_->step_keys();
  const TensorDict steps = batch.select(keys);
  model_.learn(kept_rows(batch, steps), [&](TensorDict& minibatch, Rng& rng) {
    std::vector<int64_t> slots(minibatch.numel());
    for (int64_t& slot : slots) slot = rng.index(demonstrations_->size());
    minibatch.set(loss_->options().expert,
                  demonstrations_->steps(slots).select(keys).to(run.loss_device()));
  });
  const torch::Tensor& reward = batch.at("next.reward");
  batch.set("next.reward", loss_->reward(steps).view_as(reward) + task_weight_ * reward);
}

}  // namespace wick
