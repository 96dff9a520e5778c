#pragma once
#include <wick/modules/detail/action_bounds.h>
#include <wick/modules/distributions.h>
#include <wick/modules/units.h>

namespace wick::detail {

/// From the means that a network gives to a Normal over actions, with a learnt deviation.
struct NormalHead {
  /// Registers its tensors in `owner`. The means and `initial_std` are in `units`.
  NormalHead(torch::nn::Module& owner, const Spec& action, double initial_std, Units units);

  Normal distribution(const torch::Tensor& means) const;

  ActionBounds bounds;
  torch::Tensor log_std;
  std::shared_ptr<StandardAction> standard;  // Null where it would change nothing.
};

}  // namespace wick::detail
