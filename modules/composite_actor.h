#pragma once
#include <wick/modules/actors.h>

// Acting where an action has both discrete and continuous parts.
namespace wick {

/// Independent choices and numbers, laid out as the kComposite spec `action` says.
class CompositeDistribution final : public Distribution {
 public:
  /// `choices` is over all the discrete parts, in order, and `numbers` over all the others.
  CompositeDistribution(Spec action, MultiCategorical choices, Normal numbers);

  /// That of the choices, then that of the numbers.
  torch::Tensor noise(Rng& rng) const override;
  Sample rsample(const torch::Tensor& noise) const override;
  torch::Tensor log_prob(const torch::Tensor& action) const override;
  torch::Tensor mode() const override;
  std::optional<torch::Tensor> entropy() const override;
  std::optional<torch::Tensor> kl(const Distribution& other) const override;
  TensorDict parameters() const override;

 private:
  Spec action_;
  MultiCategorical choices_;
  Normal numbers_;
};

struct CompositeActorOptions {
  double initial_std = 1;  // In standard units.
  ActorKeys keys;
};

/// The network gives the logits of every choice, then the mean of every number, in standard units.
/// The numbers are drawn as a NormalActor's are. A mask covers the choices.
class CompositeActor : public Actor {
 public:
  WICK_BUILT_IN

  CompositeActor(const Network& network, const Spec& action,
                 const CompositeActorOptions& options = {});

  /// How many numbers its network must give.
  static int64_t outputs(const Spec& action);

  const Spec& spec() const { return spec_; }
  std::vector<int64_t> action_starts() const override { return spec_.starts(); }
  const detail::NormalHead& head() const { return head_; }

  std::unique_ptr<Distribution> distribution_of(const torch::Tensor& output,
                                                const TensorDict& batch) const override;
  std::unique_ptr<Distribution> recorded_distribution(const TensorDict& batch) const override;
  TensorDict act(const TensorDict& step) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  std::unique_ptr<Distribution> both(const torch::Tensor& logits, Normal numbers,
                                     const TensorDict& batch) const;

  Spec spec_;
  detail::NormalHead head_;
};

inline std::shared_ptr<CompositeActor> composite_actor(const Network& network, const Spec& action,
                                                       const CompositeActorOptions& options = {}) {
  return std::make_shared<CompositeActor>(network, action, options);
}

}  // namespace wick
