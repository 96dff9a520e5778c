#pragma once
#include <wick/objectives/soft_actor.h>

namespace wick {

struct REDQOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  int64_t sub_sample_len = 2;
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
                  {"sub_sample_len", sub_sample_len, kPositive,
                   "The target is the least of this many Q-networks, drawn for each update."},
                  {"target", target.fields()}};
  }
};

/// Randomised ensembled double Q-learning, Chen et al. 2021 (arXiv:2101.05982): SAC with many
/// critics, for many updates a step. The target is the least of a few random members, and the
/// actor's value is the mean of all.
///
/// It returns SAC's terms, as TorchRL's has them: loss_qvalue is a mean over the members, td_error
/// is squared, and α itself weighs loss_alpha, over both a and a'. Besides SAC's noise it reads
/// noise.members, [*B, members], whose first row is lowest for those to draw.
class REDQLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  REDQLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const REDQOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override { return soft_.parameter_groups(); }
  bool squares_td_error() const override { return true; }

  const QEnsemble& q_ensemble() const { return critics_; }
  const torch::Tensor& log_alpha() const { return soft_.temperature().log_alpha(); }

 private:
  torch::Tensor draw_members(const TensorDict& batch);

  QEnsemble critics_;
  SoftActor soft_;
  int64_t drawn_;
};

}  // namespace wick
