#include <wick/trainers/kl_hooks.h>

#include <wick/trainers/training_run.h>

namespace wick {
namespace {

/// The same on every rank.
double agreed_divergence(TrainingRun& run, const TensorDict& terms) {
  const TensorDict& means = run.learner().means_over_ranks();
  return policy_divergence(means.empty() ? terms : means);
}

}  // namespace

double policy_divergence(const TensorDict& terms) {
  if (const torch::Tensor* exact = terms.find("kl")) return exact->mean().item<double>();
  TORCH_CHECK_VALUE(terms.contains("kl_approx"),
                    "target_kl and desired_kl need a loss that reports \"kl_approx\" or \"kl\", as "
                    "the PPO losses do. This one reports only ",
                    terms.keys(), ". Remove the option, or use clip_ppo.");
  const torch::Tensor* ratio = terms.find("mean_ratio");
  return terms.at("kl_approx").item<double>() + (ratio ? ratio->item<double>() - 1 : 0);
}

KLEarlyStop::KLEarlyStop(double target_kl) : target_kl_(target_kl) {
  check_fields({{"target_kl", target_kl_, kPositive, ""}});
}

AfterUpdate KLEarlyStop::after_update(TrainingRun& run, const TensorDict& /*batch*/,
                                      const TensorDict& terms) {
  return agreed_divergence(run, terms) > 1.5 * target_kl_ ? AfterUpdate::kEndBatch
                                                          : AfterUpdate::kGoOn;
}

KLAdaptiveLR::KLAdaptiveLR(double desired_kl) : desired_kl_(desired_kl) {
  check_fields({{"desired_kl", desired_kl_, kPositive, ""}});
}

AfterUpdate KLAdaptiveLR::after_update(TrainingRun& run, const TensorDict& /*batch*/,
                                       const TensorDict& terms) {
  constexpr double kFactor = 1.5, kLowest = 1e-5, kHighest = 1e-2;
  const double kl = agreed_divergence(run, terms);
  if (std::exchange(is_first_update_, false)) return AfterUpdate::kGoOn;
  Learner& learner = run.learner();
  for (const std::string& group : learner.group_names()) {
    if (group == "critic") continue;
    double lr = learner.lr(group);
    if (kl > 2 * desired_kl_ && lr > kLowest) lr = std::max(lr / kFactor, kLowest);
    if (kl < desired_kl_ / 2 && lr < kHighest) lr = std::min(lr * kFactor, kHighest);
    learner.set_lr(lr, group);
  }
  return AfterUpdate::kGoOn;
}

}  // namespace wick
