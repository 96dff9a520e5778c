#include <wick/collectors/detail/episode_recorder.h>
#include <wick/core/detail/host.h>

namespace wick::detail {

void EpisodeWatcher::reset(const TransformInput& /*in*/) {
  is_starting_ = is_watching_ = owed_ > 0;
  length_ = 0;
}

void EpisodeWatcher::observation(const TransformInput& /*in*/, const TensorDict& all) {
  if (std::exchange(is_starting_, false)) on_start(all);
}

void EpisodeWatcher::reward(const RewardInput& /*in*/, const HostEnvs::Rows& rows) {
  if (!is_watching_) return;
  if (rows.discard[0]) return on_discard();
  const bool has_ended = rows.terminated[0] || rows.truncated[0];
  const bool is_cut = ++length_ == cut_after_ && !has_ended;
  on_step(rows, length_, is_cut);
  is_watching_ = !has_ended && !is_cut;
  if (!is_watching_) --owed_;
}

void TrajectoryRecorder::on_start(const TensorDict& observation) {
  latest_ = observation.clone();
  episode_start_ = steps_;
  ++episode_;
}

void TrajectoryRecorder::on_step(const HostEnvs::Rows& rows, int64_t /*length*/, bool is_cut) {
  const auto add = [&](const std::string& name, torch::Tensor row) {
    std::vector<torch::Tensor>& column = columns_[name];
    TORCH_CHECK_VALUE(column.size() == steps_, "A file of trajectories needs the name \"", name,
                      "\" for something else. Rename that observation.");
    column.push_back(std::move(row));
  };
  for (const auto& [key, leaf] : latest_) add(key.str(), leaf);
  latest_ = rows.observation.clone();
  for (const auto& [key, leaf] : latest_) add("next_" + key.str(), leaf);
  add("action", rows.action.clone());
  add("reward", torch::full({1}, rows.raw_reward[0], torch::kFloat));
  add("terminated", torch::full({1}, rows.terminated[0], torch::kBool));
  add("truncated", torch::full({1}, rows.truncated[0] || is_cut, torch::kBool));
  add("episode", torch::full({1}, episode_, torch::kLong));
  ++steps_;
}

void TrajectoryRecorder::on_discard() {
  steps_ = episode_start_;
  for (auto& [name, column] : columns_) column.resize(steps_);
  --episode_;
}

NamedTensors TrajectoryRecorder::arrays() const {
  NamedTensors arrays;
  for (const auto& [name, column] : columns_) arrays[name] = torch::cat(column);
  return arrays;
}

void split_by_group(const MultiAgentSpec& spec, NamedTensors& arrays) {
  const torch::Tensor actions = arrays.extract("action").mapped();
  int64_t first = 0;
  for (const AgentGroup& group : spec.groups) {
    const std::string now = group.name + ".", next = "next_" + now;
    const int64_t size = group.count * group.action.numel();
    arrays[now + "action"] = actions.narrow(1, std::exchange(first, first + size), size)
                                 .to(group.action.dtype())
                                 .reshape(join_sizes({-1, group.count}, group.action.shape()))
                                 .contiguous();
    for (const char* name : {"reward", "terminated", "truncated"})
      arrays[now + name] = arrays.extract(next + name).mapped().squeeze(-1);
    for (const std::string& name :
         {now + "acts", now + "observed", next + "acts", next + "observed"})
      arrays[name] = arrays[name].squeeze(-1);
  }
}

}  // namespace wick::detail
