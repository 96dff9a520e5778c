#pragma once
// The protected members that subclasses of the first release's losses may use. Each forwards to the
// loss's public parts, which are what Wick and new code use.
#include <wick/objectives/q_ensemble.h>
#include <wick/objectives/q_target.h>
#include <wick/objectives/temperature.h>

namespace wick::detail {

template <class Loss>
class ReleasedEnsembleMembers {
 protected:
  using Networks = QEnsemble::Networks;

  template <class Owner>
  static Networks networks_of(const std::vector<std::shared_ptr<Owner>>& owners) {
    Networks networks;
    for (const auto& owner : owners) networks.push_back(owner ? owner->network() : nullptr);
    return networks;
  }
  const Networks& qvalues() const { return as_loss().q_ensemble().networks(); }
  const Networks& target_qvalues() const { return as_loss().q_ensemble().targets(); }
  Distance qvalue_distance() const { return as_loss().q_ensemble().options().loss_function; }

  static torch::Tensor stored_action(const TensorDict& batch, const Key& key) {
    return taken_action(batch, key);
  }
  static torch::Tensor action_values(const Networks& networks, TensorDict step, const Key& key,
                                     const torch::Tensor& action) {
    return ensemble_values(networks, std::move(step), key, action);
  }
  torch::Tensor judge(const TensorDict& batch, const Key& key, const torch::Tensor& action) const {
    const FreezeScope critics(as_loss().q_ensemble().parameter_group().parameters);
    return ensemble_values(qvalues(), batch, key, action);
  }
  torch::Tensor lowest_target(const TensorDict& step, const Key& key,
                              const torch::Tensor& action) const {
    return ensemble_values(target_qvalues(), step, key, action).amin(0);
  }
  torch::Tensor qvalue_loss(const TensorDict& batch, const torch::Tensor& values,
                            const torch::Tensor& target) const {
    const torch::Tensor each_step = target.expand(values.sizes().slice(1));
    return as_loss().weighted(batch, as_loss().q_ensemble().loss(values, each_step));
  }
  static torch::Tensor worst_error(const torch::Tensor& values, const torch::Tensor& target) {
    return largest_error(values, target);
  }

  const Loss& as_loss() const { return static_cast<const Loss&>(*this); }

 private:
  friend Loss;
  template <class>
  friend class ReleasedSoftMembers;
  ReleasedEnsembleMembers() = default;
};

template <class Loss>
class ReleasedSoftMembers : public ReleasedEnsembleMembers<Loss> {
 protected:
  struct Temperature {
    double initial;
    bool fixed;
    double target_entropy;
  };
  torch::Tensor alpha() const { return this->as_loss().entropy_weight().alpha(); }
  const torch::Tensor& target_entropy() const {
    return this->as_loss().entropy_weight().target_entropy();
  }
  TensorDict soft_terms(const TensorDict& batch, const torch::Tensor& log_prob,
                        const torch::Tensor& actor_value, const torch::Tensor& values,
                        const torch::Tensor& target) const {
    const Loss& loss = this->as_loss();
    return {{"loss_actor", loss.reduced(loss.entropy_weight().cost(log_prob) - actor_value)},
            {"loss_qvalue", this->qvalue_loss(batch, values, target)},
            {"loss_alpha", loss.reduced(loss.entropy_weight().loss(log_prob))},
            {"alpha", alpha()},
            {"entropy", -log_prob.detach().mean()},
            {"td_error", largest_error(values, target)}};
  }

 private:
  friend Loss;
  ReleasedSoftMembers() = default;
};

template <class Loss>
class ReleasedQLearningMembers {
 protected:
  using Bootstrap = QTarget::Bootstrap;
  Bootstrap bootstrap(const TensorDict& batch) const {
    return as_loss().q_target().bootstrap(batch);
  }
  const QValueActor& actor() const { return as_loss().q_target().actor(); }

 private:
  friend Loss;
  ReleasedQLearningMembers() = default;
  const Loss& as_loss() const { return static_cast<const Loss&>(*this); }
};

}  // namespace wick::detail
