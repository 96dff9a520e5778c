#include <wick/modules/exploration.h>

#include <wick/core/checks.h>
#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/kernels/distributions.h>

#include <c10/util/ScopeExit.h>

namespace wick {
namespace {

torch::Tensor uniform_beside(const TensorDict& step, c10::IntArrayRef shape, Rng& rng) {
  TORCH_CHECK_VALUE(!step.empty(), "The step has no observation.");
  const DeviceScope beside_step(step.begin()->value.device());
  return uniform(0.0, 1.0, detail::join_sizes(step.batch_size(), shape), rng);
}

/// Of random scores, the highest legal one is uniform over the legal actions.
torch::Tensor random_choice(const Spec& action, const TensorDict& step, const Key& mask_key,
                            Rng& rng) {
  const torch::Tensor* mask = step.find(mask_key);
  torch::Tensor scores = uniform_beside(step, c10::sum_integers(action.counts()), rng);
  if (mask) {
    TORCH_CHECK_VALUE(mask->sizes() == scores.sizes(), "The action mask must be a bool ",
                      scores.sizes(), ", found ", mask->dtype(), " ", mask->sizes(), ".");
    auto each = scores.split_with_sizes(action.counts(), -1);
    const auto legal = mask->split_with_sizes(action.counts(), -1);
    for (size_t i = 0; i < each.size(); ++i) each[i] = mask_out(each[i], legal[i]);
    scores = torch::cat(each, -1);
  }
  return detail::highest_scoring(action, scores, rng);
}

}  // namespace

EpsilonGreedy::EpsilonGreedy(std::shared_ptr<Policy> policy, Spec action,
                             EpsilonGreedyOptions options)
    : Exploration(std::move(policy)), action_(std::move(action)), options_(options) {
  const auto [low, high] = std::minmax(options_.epsilon.start, options_.epsilon.end);
  TORCH_CHECK_VALUE(action_.count() > 0 && low >= 0 && high <= 1,
                    "ε must stay within [0, 1], found ", options_.epsilon.start, " to ",
                    options_.epsilon.end, ".");
}

TensorDict EpsilonGreedy::explore(const TensorDict& step, Rng& rng) {
  const TensorDict result = policy()->explore(step, rng).with_batch_size(step.batch_size());
  const torch::Tensor& greedy = result.at(action_key());
  torch::Tensor wander = uniform_beside(step, {}, rng) < live_scalar([this] { return epsilon(); });
  const torch::Tensor random = random_choice(action_, step, mask_key(), rng);
  check_same_shape("EpsilonGreedy's spec and policy", {random, greedy});
  if (random.dim() > wander.dim()) wander = wander.unsqueeze(-1);
  return replacing(result, torch::where(wander, random, greedy));
}

std::shared_ptr<Module> EpsilonGreedy::rebuild(Cloner& cloner) const {
  return std::make_shared<EpsilonGreedy>(cloner(policy()), action_, options_);
}

std::shared_ptr<Module> GaussianNoise::rebuild(Cloner& cloner) const {
  return std::make_shared<GaussianNoise>(cloner(policy()), action(),
                                         GaussianNoiseOptions{settings().sigma});
}

std::shared_ptr<Module> OrnsteinUhlenbeckNoise::rebuild(Cloner& cloner) const {
  const OrnsteinUhlenbeckOptions options{settings().sigma, settings().theta, settings().num_envs};
  return std::make_shared<OrnsteinUhlenbeckNoise>(cloner(policy()), action(), options);
}

std::shared_ptr<Module> NoisyExploration::rebuild(Cloner& cloner) const {
  return std::make_shared<NoisyExploration>(cloner(policy()));
}

NoisyExploration::NoisyExploration(std::shared_ptr<Policy> policy)
    : Exploration(std::move(policy)), layers_(find_modules(*this, &Module::has_weight_noise)) {
  TORCH_CHECK_VALUE(!layers_.empty(),
                    "The policy has no noisy layer to explore with. Set MLPOptions::noisy_sigma.");
}

TensorDict NoisyExploration::explore(const TensorDict& step, Rng& rng) {
  const bool training = layers_[0]->is_training();
  for (const auto& layer : layers_) {
    layer->resample_weight_noise(rng);
    layer->train();
  }
  const auto restore = c10::make_scope_exit([&] {
    for (const auto& layer : layers_) layer->train(training);
  });
  return policy()->explore(step, rng);
}

TensorDict RandomPolicy::act(const TensorDict& /*step*/) {
  TORCH_CHECK_VALUE(false, "A RandomPolicy has no best action. It can only explore.");
}

TensorDict RandomPolicy::explore(const TensorDict& step, Rng& rng) {
  if (!action_.counts().empty() && step.contains(mask_key())) {
    return {{{action_key(), random_choice(action_, step, mask_key(), rng)}}, step.batch_size()};
  }
  const DeviceScope beside_step(step.empty() ? default_device() : step.begin()->value.device());
  torch::Tensor action = action_.rand(step.batch_size(), rng);
  if (!action_.is_discrete())
    action = action.view(detail::join_sizes(step.batch_size(), action_.numel()));
  return {{{action_key(), action}}, step.batch_size()};
}

std::shared_ptr<Module> RandomPolicy::rebuild(Cloner& /*cloner*/) const {
  return std::make_shared<RandomPolicy>(action_,
                                        ActorKeys{.action = action_key(), .mask = mask_key()});
}

}  // namespace wick
