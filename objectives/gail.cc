#include <wick/objectives/gail.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/objectives/dqn.h>

namespace wick {

GAILLoss::GAILLoss(const Network& discriminator, Spec action, GAILOptions options)
    : action_(std::move(action)), options_(std::move(options)) {
  const Keys inputs = is_one_choice() ? Keys{"observation"} : Keys{"observation", options_.action};
  discriminator_ = register_module("discriminator", discriminator.reading(inputs));
  const auto beside_weights = parameter_options(*this).value_or(default_options());
  if (!action_.whole().empty())
    whole_ = register_buffer("whole", detail::flags(action_.whole()).to(beside_weights.device()));
  if (action_.low().empty()) return;
  low_ = register_buffer("low", torch::tensor(action_.low()).to(beside_weights));
  high_ = register_buffer("high", torch::tensor(action_.high()).to(beside_weights));
}

bool GAILLoss::is_one_choice() const {
  return action_.kind() == Spec::Kind::kCategorical || action_.kind() == Spec::Kind::kOneHot;
}

Keys GAILLoss::step_keys() const {
  Keys keys = discriminator_->in_keys();
  if (std::ranges::count(keys, options_.action) == 0) keys.push_back(options_.action);
  return keys;
}

torch::Tensor GAILLoss::logit(TensorDict steps) const {
  const torch::Tensor action = taken_action(steps, options_.action);
  if (is_one_choice()) {
    return select_action(discriminator_->output(steps), action_.kind() == Spec::Kind::kOneHot
                                                            ? action.argmax(-1)
                                                            : action - action_.start());
  }
  // A batch has actions from before they were rounded and clipped, which would give the agent away.
  const torch::Tensor taken =
      whole_.defined() ? torch::where(whole_, action.round(), action) : action;
  steps.set(options_.action, low_.defined() ? taken.clamp(low_, high_) : taken);
  return Critic::value_of(discriminator_->output(steps), steps);
}

TensorDict GAILLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  // In one pass, so that a batch norm cannot hide how the two differ.
  const Keys keys = step_keys();
  const torch::Tensor both =
      logit(stack({batch.select(keys), batch.nested(options_.expert).select(keys)}));
  const torch::Tensor own = both[0], experts = both[1];
  const torch::Tensor right = (own < 0).to(own.dtype()) + (experts > 0).to(own.dtype());
  return {{"loss", reduce(torch::softplus(-experts) + torch::softplus(own), options_.reduction)},
          {"accuracy", right.mean() / 2}};
}

torch::Tensor GAILLoss::reward(const TensorDict& steps) const {
  const torch::NoGradGuard no_grad;
  const EvalScope judging(*discriminator_);
  return torch::softplus(logit(steps));
}

}  // namespace wick
