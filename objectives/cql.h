#pragma once
#include <wick/objectives/q_target.h>
#include <wick/objectives/soft_actor.h>

// Conservative Q-learning, Kumar et al. 2020 (arXiv:2006.04779), for learning from a fixed buffer.
// loss_cql pushes down the values of the actions that the data lack. td_error is squared.
namespace wick {

/// The row of `min_q_weight`.
inline Field conservatism_field(double& weight) {
  return Field("min_q_weight", weight, kNotNegative,
               "The weight of loss_cql. Higher stays nearer to the data.")
      .coefficient();
}

struct CQLOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double min_q_weight = 1;
  double temperature = 1;
  int64_t num_random = 10;
  bool deterministic_backup = true;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  int64_t policy_delay = 1;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kStandard;  // Of the log π that α weighs.

  Fields fields() {
    return td_fields(*this) + temperature_fields(*this) + soft_actor_fields(*this) +
           Fields{loss_function_field(loss_function),
                  conservatism_field(min_q_weight),
                  Field("temperature", temperature, kPositive, "That of the soft maximum of Q.")
                      .coefficient(),
                  {"num_random",
                   num_random,
                   {.low = 1, .high = 1000},
                   "The actions of each of three kinds that estimate it."},
                  {"deterministic_backup", deterministic_backup,
                   "Leave the entropy out of the target."},
                  {"target", target.fields()}};
  }
};

/// SAC, and for each critic
///   L_cql = weight · (T log Σ exp((Q(s, aᵢ) - log p(aᵢ)) / T) - Q(s, a)),
/// where the aᵢ are drawn uniformly, from π(s') and from π(s). It returns SAC's terms and loss_cql.
/// Those draws use noise.uniform, noise.next_actions and noise.actions, [*B, num_random, A], if the
/// batch has them. All three are standard normal.
class CQLLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  /// The actor's action must be bounded.
  CQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const CQLOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override { return soft_.parameter_groups(); }
  bool squares_td_error() const override { return true; }

  const QEnsemble& q_ensemble() const { return critics_; }
  const torch::Tensor& log_alpha() const { return soft_.temperature().log_alpha(); }

 private:
  torch::Tensor backup(const TensorDict& batch, const torch::Tensor& taken);
  /// The aᵢ, [3 · num_random, *B, A], and their log-densities.
  Distribution::Sample other_actions(const TensorDict& batch, const torch::Tensor& taken);
  /// [members, *B]
  torch::Tensor soft_maximum(const TensorDict& batch, const torch::Tensor& taken);

  QEnsemble critics_;
  SoftActor soft_;
  torch::Tensor weight_, temperature_, low_, high_;
  double uniform_log_density_;
  int64_t samples_;
  bool deterministic_backup_;
};

struct DiscreteCQLOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double min_q_weight = 1;
  bool double_dqn = false;
  TargetRule target = {.tau = 1, .period = 100};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() {
    return td_fields(*this) +
           Fields{loss_function_field(loss_function),
                  conservatism_field(min_q_weight),
                  {"double_dqn", double_dqn,
                   "The online network picks the next action, and the target values it."},
                  {"target", target.fields()}};
  }
};

/// Half of DQN's loss, as loss_qvalue, and L_cql = weight · (log Σ exp Q(s, ·) - Q(s, a)) over the
/// legal actions. Also returns the means pred_value and target_value.
class DiscreteCQLLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  explicit DiscreteCQLLoss(std::shared_ptr<QValueActor> actor,
                           const DiscreteCQLOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  bool squares_td_error() const override { return true; }

 private:
  QTarget q_;
  torch::Tensor weight_;
  Distance distance_;
};

}  // namespace wick
