#pragma once
#include <wick/core/fields.h>
#include <wick/modules/actors.h>

// Policies that take the action of highest value. Wrap one in an Exploration to collect with it.
namespace wick {

struct QValueActorOptions {
  bool one_hot = false;
  ActorKeys keys;
  int64_t start = 0;  // The first action: the spec's start().
};

/// The network gives a value for each action.
class QValueActor : public NetworkPolicy {
 public:
  WICK_BUILT_IN

  explicit QValueActor(const Network& network, const QValueActorOptions& options = {})
      : NetworkPolicy(network, options.keys), one_hot_(options.one_hot), start_(options.start) {}
  bool one_hot() const { return one_hot_; }
  int64_t start() const { return start_; }
  std::vector<int64_t> action_starts() const override { return {start_}; }

  /// Q(s, ·), [*B, actions], from the network's `output`.
  virtual torch::Tensor values_of(const torch::Tensor& output) const { return output; }
  torch::Tensor values(const TensorDict& batch) const {
    return values_of(network()->output(batch));
  }

  /// The index of the best action that the batch's mask allows, [*B].
  torch::Tensor best_index(const torch::Tensor& values, const TensorDict& batch) const;
  /// The index of each of the batch's stored actions, [*B], out of `count`.
  torch::Tensor stored_index(const TensorDict& batch, int64_t count) const;

  TensorDict act(const TensorDict& step) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  bool one_hot_;
  int64_t start_;
};

struct DistributionalQValueActorOptions {
  int64_t atoms = 51;
  double v_min = -10;
  double v_max = 10;
  bool one_hot = false;
  ActorKeys keys;
  int64_t start = 0;  // The first action: the spec's start().

  Fields fields() {
    return {Field("atoms", atoms, {.low = 2}, "The returns that a distribution has a mass for.")
                .in_configs({.low = 2, .high = 10'000}),
            {"v_min", v_min, "The lowest atom: the least discounted return to expect."},
            {"v_max", v_max, "The highest atom."}};
  }
};

/// The network gives logits [atoms, actions], flattened: for each action, a distribution of
/// returns over evenly spaced atoms.
class DistributionalQValueActor : public QValueActor {
 public:
  WICK_BUILT_IN

  DistributionalQValueActor(const Network& network, DistributionalQValueActorOptions options);
  const DistributionalQValueActorOptions& options() const { return options_; }
  /// The atoms, [atoms].
  const torch::Tensor& support() const { return support_; }

  /// [*B, atoms, actions]
  torch::Tensor logits_of(const torch::Tensor& output) const;
  torch::Tensor values_of(const torch::Tensor& output) const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  DistributionalQValueActorOptions options_;
  torch::Tensor support_;
};

struct QuantileQValueActorOptions {
  int64_t quantiles = 32;
  bool one_hot = false;
  ActorKeys keys;
  int64_t start = 0;  // The first action: the spec's start().

  Fields fields() {
    return {Field("quantiles", quantiles, kPositive, "The quantiles of each action's return.")
                .in_configs({.low = 1, .high = 1'000})};
  }
};

/// The network gives [quantiles, actions], flattened: evenly spaced quantiles of each return.
class QuantileQValueActor : public QValueActor {
 public:
  WICK_BUILT_IN

  QuantileQValueActor(const Network& network, const QuantileQValueActorOptions& options);
  int64_t quantiles() const { return quantiles_; }

  /// [*B, quantiles, actions]
  torch::Tensor quantiles_of(const torch::Tensor& output) const;
  torch::Tensor values_of(const torch::Tensor& output) const override {
    return quantiles_of(output).mean(-2);
  }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  int64_t quantiles_;
};

inline std::shared_ptr<QValueActor> q_actor(const Network& network,
                                            const QValueActorOptions& options = {}) {
  return std::make_shared<QValueActor>(network, options);
}
inline std::shared_ptr<DistributionalQValueActor> distributional_q_actor(
    const Network& network, const DistributionalQValueActorOptions& options = {}) {
  return std::make_shared<DistributionalQValueActor>(network, options);
}
inline std::shared_ptr<QuantileQValueActor> quantile_q_actor(
    const Network& network, const QuantileQValueActorOptions& options = {}) {
  return std::make_shared<QuantileQValueActor>(network, options);
}

/// Wang et al. 2016 (arXiv:1511.06581), eq. 9: Q = V + A - mean(A). It joins a value stream
/// [*, atoms] and an advantage stream [*, atoms · actions]; a plain Q-network has one atom.
class DuelingHead final : public Module {
 public:
  WICK_BUILT_IN

  torch::Tensor forward(const torch::Tensor& value, const torch::Tensor& advantage) const;

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<DuelingHead>();
  }
};

/// The two streams, each reading `input`, and the head that joins them.
std::shared_ptr<Sequence> dueling(const Network& value, const Network& advantage,
                                  const Key& input = "observation");

}  // namespace wick
