#include <wick/modules/exploration.h>

#include <wick/core/checks.h>
#include <wick/core/detail/action_parts.h>
#include <wick/kernels/distributions.h>
#include <wick/modules/detail/noisy_layers.h>
#include <wick/modules/detail/row_policy.h>

#include <c10/util/ScopeExit.h>

namespace wick {
namespace {

torch::Tensor uniform_beside(const TensorDict& step, c10::IntArrayRef shape, Rng& rng) {
  TORCH_CHECK_VALUE(!step.empty(), "The step has no observation.");
  const torch::Tensor host = detail::host_empty(detail::join_sizes(step.batch_size(), shape));
  rng.fill_uniform(detail::elements(host));
  return host.to(step.begin()->value.device());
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

class EpsilonGreedyRows final : public detail::RowPolicy {
 public:
  EpsilonGreedyRows(const EpsilonGreedy& policy, std::unique_ptr<RowPolicy> inner,
                    const Spec& action, const bool* mask, const detail::RowRequest& request)
      : RowPolicy(request),
        inner_(std::move(inner)),
        action_{share_output<int64_t>(*inner_, policy.action_key()),
                static_cast<size_t>(action.count()), action.kind() == Spec::Kind::kOneHot,
                action.start()},
        epsilon_(static_cast<float>(policy.epsilon())),
        mask_(mask),
        rng_(*request.rng),
        draws_(rows() * (1 + action_.count)) {}

  void act() override {
    inner_->act();
    rng_.fill_uniform(draws_);  // A coin for each row, then the rows' scores.
    const size_t count = action_.count, size = rows();
    for (size_t r = 0; r < size; ++r) {
      if (draws_[r] >= epsilon_) continue;
      action_.set(r, kernels::best_legal({&draws_[size + r * count], count},
                                         mask_ ? mask_ + r * count : nullptr));
    }
  }

 private:
  std::unique_ptr<RowPolicy> inner_;
  detail::ChoiceColumn action_;
  float epsilon_;
  const bool* mask_;
  Rng& rng_;
  std::vector<float> draws_;
};

/// For a categorical action without a mask, or one with finite bounds.
class RandomRows final : public detail::RowPolicy {
 public:
  RandomRows(const Key& key, const Spec& action, const detail::RowRequest& request)
      : RowPolicy(request), spec_(action), rng_(*request.rng) {
    if (action.is_discrete()) {
      choices_ = {add_output<int64_t>(key), rows()};
    } else {
      values_ = {add_output<float>(key, action.numel()), rows() * action.numel()};
    }
  }

  void act() override {
    for (int64_t& choice : choices_) choice = spec_.start() + rng_.index(spec_.count());
    for (size_t i = 0; i < values_.size(); ++i) {
      const size_t a = i % spec_.low().size();
      values_[i] = static_cast<float>(rng_.uniform(spec_.low()[a], spec_.high()[a]));
    }
  }

 private:
  const Spec& spec_;
  Rng& rng_;
  std::span<int64_t> choices_;
  std::span<float> values_;
};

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
  torch::Tensor wander = uniform_beside(step, {}, rng) < epsilon();
  const torch::Tensor random = random_choice(action_, step, mask_key(), rng);
  check_same_shape("EpsilonGreedy's spec and policy", {random, greedy});
  if (random.dim() > wander.dim()) wander = wander.unsqueeze(-1);
  return replacing(result, torch::where(wander, random, greedy));
}

std::unique_ptr<detail::RowPolicy> EpsilonGreedy::row_policy(const detail::RowRequest& request) {
  auto inner = detail::bind_rows(*policy(), request);
  if (!inner || !request.rng) return inner;
  const bool* mask = nullptr;
  if (!detail::plain_rows<int64_t>(inner->outputs(), action_key(), action_.numel()) ||
      !detail::find_plain_mask(request.step, mask_key(), action_.count(), mask)) {
    return nullptr;
  }
  return std::make_unique<EpsilonGreedyRows>(*this, std::move(inner), action_, mask, request);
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
    : Exploration(std::move(policy)), layers_(detail::noisy_layers(*this)) {
  TORCH_CHECK_VALUE(!layers_.empty(),
                    "The policy has no noisy layer to explore with. Set MLPOptions::noisy_sigma.");
}

TensorDict NoisyExploration::explore(const TensorDict& step, Rng& rng) {
  const bool training = layers_[0]->is_training();
  for (NoisyLinear* layer : layers_) {
    layer->resample(rng);
    layer->train();
  }
  const auto restore = c10::make_scope_exit([&] {
    for (NoisyLinear* layer : layers_) layer->train(training);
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

std::unique_ptr<detail::RowPolicy> RandomPolicy::row_policy(const detail::RowRequest& request) {
  const bool plain = action_.kind() == Spec::Kind::kCategorical
                         ? !request.step.contains(mask_key())
                         : action_.has_finite_bounds() && action_.dtype() == torch::kFloat &&
                               action_.whole().empty();
  return plain && request.rng ? std::make_unique<RandomRows>(action_key(), action_, request)
                              : nullptr;
}

}  // namespace wick
