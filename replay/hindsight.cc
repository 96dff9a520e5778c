#include <wick/replay/hindsight.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

namespace wick {

void HindsightSampler::set_use(const SamplerUse& use) {
  const CompositeSpec& observation = use.spec.observation;
  if (observation.find("observation.desired_goal")) {
    achieved_ = "observation.achieved_goal";
    desired_ = "observation.desired_goal";
  }
  const Spec *achieved = observation.find(achieved_), *desired = observation.find(desired_);
  TORCH_CHECK_VALUE(achieved && desired && detail::has_same_layout(*achieved, *desired),
                    "Hindsight needs the observations achieved_goal and desired_goal, of one shape "
                    "and type, and this environment has ",
                    observation, ".");
  TORCH_CHECK_VALUE(use.n_step == 1,
                    "Hindsight cannot judge the steps inside an n-step return. Set n_step to 1.");
  TORCH_CHECK_VALUE(
      use.window == 1,
      "Hindsight cannot change the goal in a stored memory. Remove the recurrent layer.");
  TORCH_CHECK_VALUE(use.envs,
                    "Hindsight needs an environment to judge goals, and this run has none.");
  envs_ = use.envs();
  on_note_ = use.on_note;
  const std::vector<GoalJudge*> judges = find_envs<GoalJudge>(*envs_);
  TORCH_CHECK_VALUE(!judges.empty(),
                    "Hindsight must ask what other goals would have paid. Derive the environment "
                    "from wick::GoalEnv too.");
  const EnvSpec* inner = &envs_->spec();
  for (BatchedEnv* batch = envs_.get(); batch; batch = batch->wrapped_batch())
    inner = &batch->spec();
  const Spec* judged = inner->observation.find(desired_);
  TORCH_CHECK_VALUE(
      judged && detail::has_same_layout(*judged, *desired),
      "Hindsight needs the goals as the environment gives them. Remove frame_stack, or "
      "the transform that reshapes them.");
  outcomes(achieved->zero({1}), desired->zero({1}));  // So that a fault shows before the run.
}

std::vector<GoalOutcome> HindsightSampler::outcomes(const torch::Tensor& achieved,
                                                    const torch::Tensor& desired) const {
  const auto on_host = [](const torch::Tensor& goals) {
    return goals.to(torch::kCPU, torch::kFloat).contiguous();
  };
  const torch::Tensor reached = on_host(achieved), wanted = on_host(desired);
  std::vector<GoalOutcome> all(achieved.size(0));
  // A curriculum may have made the environments anew.
  find_envs<GoalJudge>(*envs_).at(0)->judge(detail::elements(reached), detail::elements(wanted),
                                            all);
  return all;
}

void HindsightSampler::check_rewards(std::span<const float> stored,
                                     std::span<const GoalOutcome> judged) {
  has_checked_ = true;
  std::vector<size_t> differing;
  for (size_t i = 0; i < stored.size(); ++i) {
    if (std::abs(stored[i] - judged[i].reward) > 1e-3 * (1 + std::abs(stored[i])))
      differing.push_back(i);
  }
  if (differing.size() <= stored.size() / 10) return;
  const std::string line =
      c10::str("a step was paid ", stored[differing[0]], ", and judging its own goal gives ",
               judged[differing[0]].reward,
               ". Hindsight pays other goals the judged reward, so make the two agree");
  if (on_note_) return on_note_("warning: " + line);
  TORCH_WARN(line);
}

void HindsightSampler::finish(const ReplayStorage& storage, std::span<const int64_t> slots,
                              TensorDict& sample, Rng& rng) {
  TORCH_CHECK_VALUE(envs_, "This HindsightSampler has no environment yet. Call set_use first.");
  TORCH_CHECK_VALUE(sample.dim() == 1, "Hindsight changes single steps, and not sequences.");
  const size_t count = slots.size();
  std::vector<bool> is_changed(count);
  std::vector<int64_t> sources(count);
  for (size_t i = 0; i < count; ++i) {
    is_changed[i] = rng.uniform() < options_.share;
    const int64_t left = storage.steps_after(slots[i]);
    const bool is_final = options_.strategy == HindsightOptions::Strategy::kFinal;
    sources[i] = storage.slot_after(slots[i], is_final ? left : rng.index(left + 1));
  }
  const Key next_achieved = Key("next") / achieved_, next_desired = Key("next") / desired_;
  const torch::Tensor achieved = sample.at(next_achieved);
  const torch::Tensor goals = storage.steps(sources).at(next_achieved);
  // The real goals are judged too, to tell which endings were due to them.
  const std::vector<GoalOutcome> both =
      outcomes(torch::cat({achieved, achieved}), torch::cat({goals, sample.at(desired_)}));
  const std::span<const GoalOutcome> real = std::span(both).subspan(count);

  const torch::Tensor reward = sample.at("next.reward").to(torch::kCPU, torch::kFloat, false, true);
  const torch::Tensor terminated =
      sample.at("next.terminated").to(torch::kCPU, torch::kBool, false, true);
  if (!has_checked_) check_rewards(detail::elements(reward), real);
  for (size_t i = 0; i < count; ++i) {
    if (!is_changed[i]) continue;
    bool& ends = detail::elements<bool>(terminated)[i];
    ends = both[i].terminated || (ends && !real[i].terminated);
    detail::elements(reward)[i] = static_cast<float>(both[i].reward);
  }

  std::vector<int64_t> one_each(goals.dim(), 1);
  one_each[0] = -1;
  const torch::Tensor changed = to_device(detail::flags(is_changed).view(one_each), goals.device());
  for (const Key& key : {desired_, next_desired})
    sample.set(key, torch::where(changed, goals, sample.at(key)));
  sample.set("next.reward", to_device(reward.to(sample.at("next.reward").dtype()), goals.device()));
  sample.set("next.terminated", to_device(terminated, goals.device()));
  if (const torch::Tensor* truncated = sample.find("next.truncated"))
    sample.set("next.done", sample.at("next.terminated") | *truncated);
}

}  // namespace wick
