#include <wick/objectives/ppo.h>

#include <wick/core/checks.h>

namespace wick {

torch::Tensor PPOLoss::objective(const Scored& steps, TensorDict& terms) {
  return -log_ratio(steps, terms).exp() * steps.advantage;
}

ClipPPOLoss::ClipPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                         const ClipPPOOptions& options)
    : PolicyGradientLoss(std::move(actor), std::move(critic),
                         policy_gradient_options(checked(options))),
      clip_epsilon_(register_coefficient("clip_epsilon", options.clip_epsilon)) {}

torch::Tensor ClipPPOLoss::objective(const Scored& steps, TensorDict& terms) {
  const torch::Tensor log_r = log_ratio(steps, terms), ratio = log_r.detach().exp();
  terms.set("clip_fraction", ((ratio - 1).abs() > clip_epsilon_).mean(ratio.scalar_type()));
  terms.set("ESS", effective_sample_size(log_r));
  terms.set("max_ratio", ratio.max()).set("mean_ratio", ratio.mean());
  return clipped_surrogate(log_r, steps.advantage, clip_epsilon_);
}

KLPENPPOLoss::KLPENPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                           const KLPENPPOOptions& options)
    : PPOLoss(std::move(actor), std::move(critic), policy_gradient_options(checked(options))),
      increment_(options.increment),
      decrement_(options.decrement),
      samples_(options.samples_mc_kl),
      beta_(register_coefficient("beta", options.beta)),
      dtarg_(register_coefficient("dtarg", options.dtarg)) {
  check_fields({{"samples_mc_kl", samples_, kPositive, ""}});
}

torch::Tensor KLPENPPOLoss::divergence(const Distribution& old_policy, const Distribution& policy) {
  if (const auto exact = old_policy.kl(policy)) return *exact;
  std::vector<torch::Tensor> samples;
  for (int64_t i = 0; i < samples_; ++i) {
    const torch::Tensor action = old_policy.sample(rng());
    samples.push_back(old_policy.log_prob(action) - policy.log_prob(action));
  }
  return torch::stack(samples).mean(0);
}

torch::Tensor KLPENPPOLoss::objective(const Scored& steps, TensorDict& terms) {
  const torch::Tensor kl = divergence(*actor().recorded_distribution(steps.batch), steps.policy);
  terms.set("kl", kl.detach());
  return PPOLoss::objective(steps, terms) + beta_ * kl;
}

void KLPENPPOLoss::adapt(const TensorDict& terms) {
  PPOLoss::adapt(terms);
  const torch::Tensor kl = required(terms, "kl", "this loss's forward or backward").mean();
  const torch::Tensor lowered = torch::where(kl < dtarg_ / 1.5, beta_ * decrement_, beta_);
  beta_.copy_(torch::where(kl > dtarg_ * 1.5, beta_ * increment_, lowered).clamp(1e-8, 1e8));
}

}  // namespace wick
