#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/estimators.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/loss_module.h>

// Parallel Q-learning, Gallici et al. 2025 (arXiv:2407.04811). It learns on-policy from λ-returns,
// with no replay and no target network. A layer norm in the Q-network keeps that stable.
namespace wick {

struct QLambdaOptions {
  double gamma = 0.99;
  double lambda = 0.65;
  EstimatorKeys keys;

  Fields fields() {
    return {{"gamma", gamma, kFraction, "The discount."},
            {"lambda", lambda, kFraction, "0 trusts Q after one step, and 1 uses every reward."}};
  }
};

/// Peng and Williams 1996: the λ-return on V(s) = max Q(s, ·), over the legal actions.
///   G = r + γ ((1 - λ) max Q(s', ·) + λ G')
/// An exploring action does not cut the trace.
class QLambdaEstimator final : public TDLambdaEstimator {
 public:
  explicit QLambdaEstimator(std::shared_ptr<QValueActor> actor, const QLambdaOptions& options = {});
};

struct PQNOptions {
  Distance loss_function = Distance::kL2;
  Reduction reduction = Reduction::kMean;
  Key value_target_key = "value_target";

  Fields fields() {
    return {
        {"loss_function", loss_function, distance_names(), "How Q is regressed on its target."}};
  }
};

/// L = ½ (Q(s, a) - G)². Returns `loss`, and the mean of Q(s, a) as `q_value`.
class PQNLoss : public LossModule {
 public:
  WICK_BUILT_IN

  explicit PQNLoss(std::shared_ptr<QValueActor> actor, PQNOptions options = {});
  TensorDict forward(const TensorDict& batch) override;
  Keys in_keys() const override;

 private:
  PQNOptions options_;
  std::shared_ptr<QValueActor> actor_;
};

}  // namespace wick
