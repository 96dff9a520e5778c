#pragma once
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>

#include <optional>

namespace wick {

/// A batch [*B] of distributions over actions. Log-probabilities, entropies and divergences have
/// shape [*B]: they are summed over the dimensions of an action.
class Distribution {
 public:
  struct Sample {
    torch::Tensor action, log_prob;
  };
  virtual ~Distribution() = default;

  /// The random numbers that one sample needs.
  virtual torch::Tensor noise(Rng& rng) const = 0;
  /// The sample for that noise. Gradients flow through a continuous action.
  virtual Sample rsample(const torch::Tensor& noise) const = 0;
  torch::Tensor sample(Rng& rng) const { return rsample(noise(rng)).action.detach(); }

  virtual torch::Tensor log_prob(const torch::Tensor& action) const = 0;
  /// The action to take when not exploring.
  virtual torch::Tensor mode() const = 0;

  /// The entropy and KL(this ‖ other), where they have a closed form.
  virtual std::optional<torch::Tensor> entropy() const { return std::nullopt; }
  virtual std::optional<torch::Tensor> kl(const Distribution& /*other*/) const {
    return std::nullopt;
  }

  /// What rebuilds it later: "logits", or "loc" and "scale".
  virtual TensorDict parameters() const { return {}; }
};

/// One of n choices, as an int64 that counts from `start`.
class Categorical : public Distribution {
 public:
  /// logits [*B, n]. Where the bool `mask`, of the same shape, is false, the choice is impossible.
  explicit Categorical(const torch::Tensor& logits, const torch::Tensor& mask = {},
                       int64_t start = 0);

  /// [*B, n]; minus infinity for an impossible choice.
  const torch::Tensor& log_probs() const { return log_probs_; }
  torch::Tensor probs() const { return log_probs_.exp(); }
  /// As `log_probs`, but 0 for an impossible choice, so that p log p and its gradient are finite.
  torch::Tensor finite_log_probs() const;

  torch::Tensor noise(Rng& rng) const override { return uniform_like(log_probs_, rng); }
  Sample rsample(const torch::Tensor& noise) const override;
  torch::Tensor log_prob(const torch::Tensor& action) const override;
  torch::Tensor mode() const override { return encode(log_probs_.argmax(-1)); }
  std::optional<torch::Tensor> entropy() const override;
  std::optional<torch::Tensor> kl(const Distribution& other) const override;
  TensorDict parameters() const override { return {{"logits", logits_}}; }

 private:
  virtual torch::Tensor encode(const torch::Tensor& index) const {
    return start_ == 0 ? index : index + start_;
  }
  virtual torch::Tensor decode(const torch::Tensor& action) const {
    return start_ == 0 ? action : action - start_;
  }

  torch::Tensor logits_, log_probs_;
  int64_t start_;
};

/// The same, as an int64 vector with a single 1.
class OneHotCategorical final : public Categorical {
 public:
  using Categorical::Categorical;

 private:
  torch::Tensor encode(const torch::Tensor& index) const override;
  torch::Tensor decode(const torch::Tensor& action) const override;
};

/// Several independent choices, as int64 indices [*B, choices].
class MultiCategorical final : public Distribution {
 public:
  /// The logits, and the mask if there is one, have `counts` entries for each choice in turn.
  MultiCategorical(const torch::Tensor& logits, std::vector<int64_t> counts,
                   const torch::Tensor& mask = {}, const std::vector<int64_t>& starts = {});

  torch::Tensor noise(Rng& rng) const override { return uniform_like(logits_, rng); }
  Sample rsample(const torch::Tensor& noise) const override;
  torch::Tensor log_prob(const torch::Tensor& action) const override;
  torch::Tensor mode() const override;
  std::optional<torch::Tensor> entropy() const override;
  std::optional<torch::Tensor> kl(const Distribution& other) const override;
  TensorDict parameters() const override { return {{"logits", logits_}}; }

 private:
  /// [*B, choices], from `of(index)` for each choice.
  torch::Tensor for_each_choice(c10::function_ref<torch::Tensor(int64_t)> of) const;

  torch::Tensor logits_;
  std::vector<int64_t> counts_;
  std::vector<Categorical> choices_;
};

/// Independent normal distributions over the last dimension.
class Normal final : public Distribution {
 public:
  /// loc [*B, A]; scale [*B, A] or [A].
  Normal(torch::Tensor loc, const torch::Tensor& scale);

  torch::Tensor noise(Rng& rng) const override { return normal_like(loc_, rng); }
  Sample rsample(const torch::Tensor& noise) const override;
  torch::Tensor log_prob(const torch::Tensor& action) const override;
  torch::Tensor mode() const override { return loc_; }
  std::optional<torch::Tensor> entropy() const override;
  std::optional<torch::Tensor> kl(const Distribution& other) const override;
  TensorDict parameters() const override;

 private:
  torch::Tensor log_prob_of_noise(const torch::Tensor& noise) const;
  torch::Tensor loc_, scale_;
};

/// A Normal, squashed by tanh and stretched onto [low, high] (Haarnoja et al. 2018,
/// arXiv:1801.01290, appendix C). Its entropy has no closed form.
class TanhNormal final : public Distribution {
 public:
  /// The bounds are numbers, or tensors [A]. Where the bool `locked`, [A], is set they are equal:
  /// that element of the action is a constant, and counts in no log-probability.
  TanhNormal(torch::Tensor loc, const torch::Tensor& scale, const Operand& low = -1.0,
             const Operand& high = 1.0, const torch::Tensor& locked = {});

  /// The sample for that noise, before tanh.
  torch::Tensor unsquashed(const torch::Tensor& noise) const;
  /// Gives `log_prob` such samples, since an action near a bound no longer tells which it was.
  void recall(torch::Tensor unsquashed) { recalled_ = std::move(unsquashed); }

  torch::Tensor noise(Rng& rng) const override { return base_.noise(rng); }
  /// Its log-probability comes from the value before tanh, so it is exact even at the bounds.
  Sample rsample(const torch::Tensor& noise) const override;
  /// An action on a bound counts as lying just inside it, unless its sample has been recalled.
  torch::Tensor log_prob(const torch::Tensor& action) const override;
  torch::Tensor mode() const override { return centre_ + radius_ * base_.mode().tanh(); }
  std::optional<torch::Tensor> kl(const Distribution& other) const override;
  TensorDict parameters() const override { return base_.parameters(); }

 private:
  torch::Tensor log_slope(const torch::Tensor& unsquashed) const;
  torch::Tensor unless_locked(const torch::Tensor& values, double otherwise) const;

  torch::Tensor locked_;
  Normal base_;
  torch::Tensor centre_, radius_, recalled_;
};

/// An int64 [*B, count] with a 1 at each index. Unlike torch::one_hot, it reads nothing back.
torch::Tensor one_hot(const torch::Tensor& index, int64_t count);

/// `values` [*B, n], with minus infinity where the bool `mask` is false. A row with no true entry
/// is an error. An undefined mask changes nothing.
torch::Tensor mask_out(const torch::Tensor& values, const torch::Tensor& mask);

}  // namespace wick
