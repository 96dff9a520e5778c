#pragma once
#include <wick/modules/keyed.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/loss_module.h>

namespace wick {

struct GAILOptions {
  Key expert = "expert";  // The branch that holds as many of the expert's steps.
  Key action = "action";
  Reduction reduction = Reduction::kMean;
};

/// The discriminator's loss in generative adversarial imitation, Ho and Ermon 2016
/// (arXiv:1606.03476). With D the chance that a step is the expert's:
///   L = -log D(expert's s, a) - log(1 - D(s, a))
/// Returns loss and accuracy. A GAILReward trains it, and pays the agent.
class GAILLoss : public LossModule {
 public:
  WICK_BUILT_IN

  /// The network gives D's logit. For a categorical or one-hot `action` it reads the observation,
  /// and gives a logit for each choice. Any other it reads after the observation.
  GAILLoss(const Network& discriminator, Spec action, GAILOptions options = {});

  TensorDict forward(const TensorDict& batch) override;
  /// -log(1 - D(s, a)), [*B], detached.
  torch::Tensor reward(const TensorDict& steps) const;

  /// What it reads of a step.
  Keys step_keys() const;
  const GAILOptions& options() const { return options_; }

 private:
  bool is_one_choice() const;
  torch::Tensor logit(TensorDict steps) const;

  Spec action_;
  GAILOptions options_;
  std::shared_ptr<TensorDictModule> discriminator_;
  torch::Tensor low_, high_;  // Undefined for an action without bounds.
  torch::Tensor whole_;       // Which elements are rounded. Undefined if none is.
};

}  // namespace wick
