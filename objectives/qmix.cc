#include <wick/objectives/qmix.h>

#include <wick/core/checks.h>
#include <wick/modules/critic.h>

namespace wick {
namespace {

TDLossOptions team_td_options(const DQNOptions& options) {
  TDLossOptions td = td_options(options);
  td.keys.acts = td.keys.acts.value_or("acts");
  return td;
}

torch::Tensor team_value(TensorDictModule* mixer, TensorDict steps, const torch::Tensor& values) {
  if (!mixer) return values.sum(-1);
  return Critic::value_of(mixer->output(steps.set("local_values", values)), steps);
}

/// An agent's memory stood still while it did not act, so it then starts from the stored one.
TensorDict with_own_sequences(TensorDict rows) {
  if (!rows.find("continues") || !rows.find("acts")) return rows;
  const torch::Tensor& acts = rows.at("acts");
  const torch::Tensor acted_before = torch::cat({acts.slice(1, 0, 1), acts.slice(1, 0, -1)}, 1);
  return rows.set("continues", rows.at("continues") & acted_before);
}

torch::Tensor where_acting(const TensorDict& rows, const Key& acts, const torch::Tensor& values) {
  if (!rows.find(acts)) return values;
  return values.masked_fill(per_step(rows, acts, "the environment").logical_not(), 0);
}

}  // namespace

QMixLoss::QMixLoss(const std::shared_ptr<GroupPolicy>& team, const std::optional<Network>& mixer,
                   const DQNOptions& options)
    : TDLoss(team_td_options(checked(options))),
      team_(not_null(team, "A QMixLoss needs a team.")),
      distance_(options.loss_function) {
  TORCH_CHECK_VALUE(options.delay_value || !options.double_dqn,
                    "double_dqn needs a target network: set delay_value.");
  const auto rule = options.delay_value ? std::optional(options.target) : std::nullopt;
  for (const auto& policy : team->policies()) {
    agents_.emplace_back(
        *this, std::dynamic_pointer_cast<QValueActor>(policy),
        QTargetOptions{rule, options.double_dqn, c10::str("value", agents_.size())});
  }
  if (!mixer) return;
  mixer_ = register_module("mixer", mixer->reading({"local_values", "state"}));
  target_mixer_ = rule ? register_target(mixer_, *rule) : mixer_;
}

TensorDict QMixLoss::local_values(const TensorDict& batch) const {
  const TensorDict agents = agent_steps(batch, team_->group(), team_->count());
  return team_->for_each_policy(agents, [&](size_t index, const TensorDict& own) -> TensorDict {
    const TensorDict rows = with_own_sequences(own);
    const QValueActor& actor = agents_[index].actor();
    const auto [output, action] = agents_[index].bootstrap(rows);
    const torch::Tensor values = actor.values(rows);
    const torch::Tensor value = select_action(values, actor.stored_index(rows, values.size(-1)));
    const torch::Tensor next_value = select_action(actor.values_of(output), action);
    return TensorDict({{"value", where_acting(rows, "acts", value)},
                       {"next_value", where_acting(rows, "next.acts", next_value)}},
                      rows.batch_size());
  });
}

TensorDict QMixLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const TensorDict local = local_values(batch);
  torch::Tensor target;
  {
    const torch::NoGradGuard no_grad;
    target =
        td_target(batch, team_value(target_mixer_.get(), next_step(batch), local.at("next_value")));
  }
  const torch::Tensor value = team_value(mixer_.get(), batch, local.at("value"));
  return {{"loss", weighted(batch, distance(value, target, distance_))},
          {"td_error", (value.detach() - target).square()}};
}

}  // namespace wick
