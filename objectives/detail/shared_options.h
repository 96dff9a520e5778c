#pragma once
#include <wick/objectives/policy_gradient.h>
#include <wick/objectives/td_loss.h>

// The fields of a loss's own options that its base takes.
namespace wick::detail {

template <class Options>
TDLossOptions td_options(const Options& o) {
  return {o.gamma, o.normalize_weights, o.reduction, o.keys};
}

template <class Options>
PolicyGradientOptions policy_gradient_options(const Options& o) {
  return {o.entropy_bonus,    o.entropy_coeff, o.samples_mc_entropy,  o.critic_coeff,
          o.loss_critic_type, o.clip_value,    o.normalize_advantage, o.separate_losses,
          o.reduction,        o.keys};
}

}  // namespace wick::detail
