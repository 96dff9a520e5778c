#pragma once
#include <wick/modules/units.h>
#include <wick/objectives/q_ensemble.h>
#include <wick/objectives/temperature.h>

namespace wick {

struct SoftActorOptions {
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  Units units = Units::kEnvironment;  // Of the log π that α weighs.
  int64_t policy_delay = 1;
};

/// Those five members of any options struct that has them.
template <class Options>
SoftActorOptions soft_actor_options(const Options& options) {
  return {options.alpha_init, options.fixed_alpha, options.target_entropy, options.units,
          options.policy_delay};
}

/// The rows that such a struct's field table needs besides `temperature_fields`.
template <class Options>
Fields soft_actor_fields(Options& options) {
  return {Field("target_entropy", options.target_entropy,
                "The entropy that α steers towards, in the environment's units.")
              .by_default("-1 in standard units for each element that is not locked")
              .coefficient(),
          {"policy_delay", options.policy_delay, kPositive,
           "Updates for each of the actor's and α's."}};
}

/// The actor and the temperature of SAC and its relatives, for continuous actions. As a member of a
/// loss, it registers "actor" and its Temperature in that loss.
class SoftActor {
 public:
  /// An actor without a `continuous_action` needs an explicit `target_entropy`.
  SoftActor(TDLoss& owner, std::shared_ptr<Actor> actor, const QEnsemble& critics,
            const SoftActorOptions& options = {});

  /// a ~ π(s), for standard-normal `noise` in the shape of the action.
  Distribution::Sample sample(const TensorDict& batch, const torch::Tensor& noise) const;
  /// a' ~ π(s'), detached.
  Distribution::Sample next_sample(const TensorDict& batch, const torch::Tensor& noise) const;

  /// Whether a policy delay has frozen the actor for this update, so that its terms can be skipped.
  bool is_waiting() const;
  /// loss_actor = α log π - value, with loss_alpha, alpha and entropy.
  TensorDict terms(const torch::Tensor& log_prob, const torch::Tensor& value) const;
  /// All of the owner's, with the delay for the actor and α.
  std::vector<ParameterGroup> parameter_groups() const;

  Actor& actor() const { return *actor_; }
  const Temperature& temperature() const { return temperature_; }

 private:
  const TDLoss& owner_;
  const QEnsemble& critics_;
  Temperature temperature_;
  std::shared_ptr<Actor> actor_;
  int64_t policy_delay_;
};

/// The key of the actor's action. It throws for a null actor.
const Key& action_key_of(const std::shared_ptr<Actor>& actor);

}  // namespace wick
