#pragma once
#include <wick/core/spec.h>
#include <wick/modules/detail/normal_head.h>
#include <wick/modules/distributions.h>
#include <wick/modules/keyed.h>
#include <wick/modules/policy.h>

namespace wick {

struct ActorKeys {
  Keys inputs = {"observation"};  // Read by a network that has no keys of its own.
  Key action = "action";
  Key log_prob = "action_log_prob";
  Key mask = "action_mask";  // Used by discrete actors, when the batch has it.

  /// Where a squashing actor keeps its samples as they were before tanh.
  Key unsquashed() const { return action.str() + "_unsquashed"; }
};

/// A policy that turns the output of one network into actions.
class NetworkPolicy : public Policy {
 public:
  const std::shared_ptr<TensorDictModule>& network() const { return network_; }
  const ActorKeys& keys() const { return keys_; }
  CompositeSpec state_spec() const override { return network_->state_spec(); }
  /// The batch's action mask, or an undefined tensor.
  torch::Tensor mask(const TensorDict& batch) const;

 protected:
  NetworkPolicy(const Network& network, ActorKeys keys);
  /// The network's output, and the start of a result: its new state, if it has any.
  std::pair<torch::Tensor, TensorDict> run(const TensorDict& step) const;

 private:
  ActorKeys keys_;
  std::shared_ptr<TensorDictModule> network_;
};

/// A stochastic policy. For a new kind, override `distribution_of`.
class Actor : public NetworkPolicy {
 public:
  std::unique_ptr<Distribution> distribution(const TensorDict& batch) const {
    return distribution_of(network()->output(batch), batch);
  }
  /// The distribution that the network's `output` describes.
  virtual std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                        const TensorDict& batch) const = 0;
  /// The distribution that acted, from the parameters that `explore` recorded in the batch.
  virtual std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const;

  /// The spec of its action, if that is continuous and it knows it.
  virtual const Spec* continuous_action() const { return nullptr; }

  /// The distribution's mode.
  TensorDict act(const TensorDict& step) override;
  /// A sample, with its log-probability and the distribution's parameters.
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 protected:
  using NetworkPolicy::NetworkPolicy;
};

struct CategoricalActorOptions {
  bool one_hot = false;
  ActorKeys keys;
  int64_t start = 0;  // The first action: the spec's start().
};

/// The network gives a logit for each action.
class CategoricalActor : public Actor {
 public:
  WICK_BUILT_IN

  explicit CategoricalActor(const Network& network, const CategoricalActorOptions& options = {})
      : Actor(network, options.keys), one_hot_(options.one_hot), start_(options.start) {}
  bool one_hot() const { return one_hot_; }
  int64_t start() const { return start_; }
  std::vector<int64_t> action_starts() const override { return {start_}; }

  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override;
  std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  bool one_hot_;
  int64_t start_;
};

struct MultiCategoricalActorOptions {
  ActorKeys keys;
};

/// The network gives the logits of several choices, end to end. So does a mask.
class MultiCategoricalActor : public Actor {
 public:
  WICK_BUILT_IN

  MultiCategoricalActor(const Network& network, const Spec& action,
                        const MultiCategoricalActorOptions& options = {});

  const Spec& spec() const { return spec_; }
  std::vector<int64_t> action_starts() const override { return spec_.starts(); }
  const std::vector<int64_t>& counts() const { return spec_.counts(); }
  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override;
  std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  Spec spec_;
};

struct NormalActorOptions {
  double initial_std = 1;
  ActorKeys keys;
  Units units = Units::kEnvironment;  // Of the network's output, `initial_std` and `log_std`.
};

/// The network gives the mean; the deviation is a parameter, `log_std`. Samples are unbounded, and
/// `act` clips the mean to the action's bounds, and rounds it if the spec says so.
class NormalActor : public Actor {
 public:
  WICK_BUILT_IN

  NormalActor(const Network& network, const Spec& action, const NormalActorOptions& options = {});
  const torch::Tensor& log_std() const { return head_.log_std; }
  const detail::ActionBounds& bounds() const { return head_.bounds; }
  const detail::NormalHead& head() const { return head_; }
  const Spec* continuous_action() const override { return &bounds().spec; }

  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override;
  std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const override;
  TensorDict act(const TensorDict& step) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  detail::NormalHead head_;
};

struct TanhNormalActorOptions {
  double initial_std = 1;  // The deviation where the network gives 0.
  double min_std = 0.01;
  ActorKeys keys;
  /// Whether `explore` records each sample as it was before tanh, so that a loss scores that very
  /// sample, even where the action has rounded onto a bound. By default it does once a
  /// PolicyGradientLoss has it; set it for a loss of your own that compares log-probabilities.
  std::optional<bool> record_unsquashed;
};

/// The network gives 2A numbers: the means, then what becomes the deviations,
/// softplus(x + shift) + min_std. Samples are squashed into the action's bounds.
class TanhNormalActor : public Actor {
 public:
  WICK_BUILT_IN

  TanhNormalActor(const Network& network, const Spec& action, TanhNormalActorOptions options = {});
  const TanhNormalActorOptions& options() const { return options_; }
  const detail::ActionBounds& bounds() const { return bounds_; }
  const Spec* continuous_action() const override { return &bounds().spec; }
  void record_unsquashed_by_default() {
    options_.record_unsquashed = options_.record_unsquashed.value_or(true);
    forget_plans();
  }
  double shift() const { return std::log(std::expm1(options_.initial_std - options_.min_std)); }

  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override;
  std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const override;

  TensorDict act(const TensorDict& step) override;
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  TanhNormalActorOptions options_;
  detail::ActionBounds bounds_;
};

inline std::shared_ptr<CategoricalActor> categorical_actor(
    const Network& network, const CategoricalActorOptions& options = {}) {
  return std::make_shared<CategoricalActor>(network, options);
}
inline std::shared_ptr<MultiCategoricalActor> multi_categorical_actor(
    const Network& network, const Spec& action, const MultiCategoricalActorOptions& options = {}) {
  return std::make_shared<MultiCategoricalActor>(network, action, options);
}
inline std::shared_ptr<NormalActor> normal_actor(const Network& network, const Spec& action,
                                                 const NormalActorOptions& options = {}) {
  return std::make_shared<NormalActor>(network, action, options);
}
inline std::shared_ptr<TanhNormalActor> tanh_normal_actor(
    const Network& network, const Spec& action, const TanhNormalActorOptions& options = {}) {
  return std::make_shared<TanhNormalActor>(network, action, options);
}

}  // namespace wick
