#include <wick/modules/scripted_policy.h>

#include <wick/core/detail/host.h>

namespace wick {

ScriptedPolicy::ScriptedPolicy(Spec action, Script script)
    : action_(std::move(action)),
      script_(not_null(std::move(script), "A ScriptedPolicy needs a script.")) {}

TensorDict ScriptedPolicy::act(const TensorDict& /*step*/) {
  TORCH_CHECK_VALUE(false, "A ScriptedPolicy needs a random stream, so it can only explore.");
}

std::vector<float> ScriptedPolicy::numbers_of(const ScriptedAction& action) const {
  const auto* choice = std::get_if<int64_t>(&action);
  if (!choice) return std::get<std::vector<float>>(action);
  if (action_.kind() != Spec::Kind::kOneHot) return {static_cast<float>(*choice)};
  std::vector<float> one_hot(action_.count());
  if (*choice >= 0 && *choice < action_.count()) one_hot[*choice] = 1;
  return one_hot;
}

TensorDict ScriptedPolicy::explore(const TensorDict& step, Rng& rng) {
  const TensorDict rows =
      step.to(Device()).flatten().apply([](const auto& leaf) { return leaf.contiguous(); });
  const torch::Tensor* acts = rows.find("acts");
  const torch::Tensor actions = detail::host_empty({rows.numel(), action_.numel()}).zero_();
  for (int64_t row = 0; row < rows.numel(); ++row) {
    if (acts && !detail::elements<bool>(*acts)[row]) continue;
    const std::vector<float> numbers = numbers_of(script_({rows, row, rng}));
    TORCH_CHECK_VALUE(std::ssize(numbers) == action_.numel(), "A script gave ", numbers.size(),
                      " numbers, and the action is ", action_, ".");
    std::ranges::copy(numbers, detail::elements(actions).begin() + row * action_.numel());
  }
  const torch::Tensor shaped =
      action_.kind() == Spec::Kind::kCategorical ? actions.squeeze(-1) : actions;
  return TensorDict({{action_key(), shaped.to(action_.dtype())}}, {rows.numel()})
      .reshape(step.batch_size())
      .to(step.empty() ? default_device() : step.begin()->value.device());
}

std::shared_ptr<Module> ScriptedPolicy::rebuild(Cloner& /*cloner*/) const {
  return std::make_shared<ScriptedPolicy>(action_, script_);
}

}  // namespace wick
