#include <wick/objectives/mappo.h>

#include <wick/core/checks.h>
#include <wick/core/communicator.h>

namespace wick {
namespace {

ClipPPOOptions with_raw_advantages(ClipPPOOptions options) {
  options.normalize_advantage = false;
  return options;
}

}  // namespace

MAPPOLoss::MAPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic, int64_t agents,
                     const ClipPPOOptions& options)
    : ClipPPOLoss(std::move(actor), std::move(critic), with_raw_advantages(options)),
      agents_(agents),
      normalizes_(options.normalize_advantage),
      advantage_(options.keys.advantage) {
  check_fields({{"agents", agents_, kPositive, ""}});
}

TensorDict MAPPOLoss::forward(const TensorDict& batch) {
  if (!normalizes_) return ClipPPOLoss::forward(batch);
  check_batch_device(batch);
  const torch::Tensor raw = per_step(batch, advantage_, "an estimator such as wick::GAE");
  if (batch.find("agent")) {
    check_all(batch.at("agent") < agents_,
              "Key \"agent\" is not below MAPPOLoss's `agents`. Give it the whole group's count.");
  }
  const torch::Tensor advantage =
      batch.find("agent")
          ? detail::standardize_each(raw, per_step(batch, "agent", "the trainer"), agents_)
          : standardize(raw);
  return ClipPPOLoss::forward(TensorDict(batch).set(advantage_, advantage));
}

Keys MAPPOLoss::in_keys() const {
  Keys keys = built_in_keys();
  if (!keys.empty() && std::ranges::count(keys, Key("agent")) == 0) keys.emplace_back("agent");
  return keys;
}

MultiAgentGAE::MultiAgentGAE(std::shared_ptr<Critic> critic, const GAEOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys), options_(checked(options)) {}

Estimate MultiAgentGAE::estimate(const Trajectory& steps, const TensorDict& batch) const {
  constexpr double kFloor = 1e-4;
  Estimate result = generalized_advantage(steps, gamma(), options_.lambda);
  if (!options_.average_gae) return result;
  const torch::Tensor agent = batch.find("agent") ? per_step(batch, "agent", "the trainer")
                                                  : torch::zeros_like(steps.done, torch::kLong);
  const double last = std::ranges::max(communicator().gather_numbers(agent.max().item<double>()));
  result.advantage =
      detail::standardize_each(result.advantage, agent, std::llround(last) + 1, kFloor);
  return result;
}

}  // namespace wick
