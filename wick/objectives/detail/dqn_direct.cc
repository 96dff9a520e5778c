// Gear 3 of DQN and distributional DQN.
#include <wick/kernels/distributions.h>
#include <wick/kernels/q_learning.h>
#include <wick/objectives/detail/direct_pass.h>
#include <wick/objectives/detail/q_learning_loss.h>

namespace wick::detail {

std::optional<TensorDict> QLearningLoss::direct_q_learning(const std::type_info& type,
                                                           const std::type_info& actor_type,
                                                           const TensorDict& batch,
                                                           DirectPass& pass, Distance distance,
                                                           const torch::Tensor& support) const {
  const kernels::Transitions steps = bind_transitions(*this, type, batch, pass);
  if (const QValueActor& own = *actor_; typeid(own) != actor_type)
    pass.refuse("the actor is not the built-in one for this loss");
  const DirectNetwork* online = pass.bind(*actor_->network(), 0);
  const size_t atoms = support.defined() ? support.numel() : 1;
  if (!online || online->plain.out_features() % atoms != 0)
    return pass.refuse("the network's output does not fit");
  const size_t actions = online->plain.out_features() / atoms;
  const DirectNetwork* target = pass.bind(*target_, actions * atoms, false);
  const kernels::ConstMatrix now = pass.input(online),
                             next = pass.input(target, 0, &td().keys.next);
  const int64_t* action =
      pass.choices(actor_->action_key(), actions, actor_->one_hot(), actor_->start());
  const bool* mask = pass.mask(td().keys.next / actor_->mask_key(), actions, steps.terminated);
  const std::span<const float> values(support.defined() ? pass.values(support) : nullptr,
                                      support.defined() ? atoms : 0);
  if (pass.refusal()) return std::nullopt;

  const torch::Tensor td_error = host_empty(batch.batch_size());
  float* const all_errors = elements(td_error).data();
  const auto loss = pass.run<double>([&](DirectBlock& block, double& sum) {
    const kernels::Transitions own = steps.from(block.first());
    const kernels::Matrix after = block.infer(*target, block.of(next));
    kernels::ConstMatrix scores = online_picks_ ? block.infer(*online, block.of(next)) : after;
    if (!values.empty()) {
      const kernels::Matrix means = block.scratch(actions);
      kernels::expected_returns(scores, values, means);
      scores = means;
    }
    std::array<int64_t, kernels::kBlockRows> best{};
    for (size_t r = 0; r < block.rows(); ++r) {
      const bool* legal =
          mask && !own.terminated[r] ? block.of(mask, actions) + r * actions : nullptr;
      best[r] = static_cast<int64_t>(kernels::best_legal({scores.row(r), actions}, legal));
    }

    const auto q = block.forward(*online, block.of(now));
    float* const errors = block.of(all_errors);
    if (values.empty()) {
      float* const goal = block.scratch(1).data;
      for (size_t r = 0; r < block.rows(); ++r) {
        goal[r] = own.target(r, after(r, best[r]));
        errors[r] = 0;
      }
      sum +=
          kernels::regress_q(own, distance, q.output, block.of(action), goal, q.d_output, errors);
      for (size_t r = 0; r < block.rows(); ++r) errors[r] *= errors[r];
    } else {
      for (size_t r = 0; r < block.rows(); ++r) {
        if (own.terminated[r]) std::fill_n(after.row(r), after.cols, 0.0F);  // It may be NaN.
      }
      sum += kernels::categorical_q_gradient(own, values, q.output, block.of(action), after,
                                             best.data(), q.d_output, errors);
    }
    block.backward(q);
  });
  return TensorDict{{"loss", host_scalar(static_cast<float>(loss))}, {"td_error", td_error}};
}

}  // namespace wick::detail
