#pragma once
#include <wick/envs/transforms.h>

namespace wick::detail {

/// Watches the first episodes of a batch of one environment. Put it nearest to the environment, so
/// that it sees the actions as that does.
class EpisodeWatcher : public Transform {
 public:
  explicit EpisodeWatcher(int64_t episodes, std::optional<int64_t> cut_after)
      : owed_(episodes), cut_after_(cut_after) {}

  void reset(const TransformInput& in) final;
  void observation(const TransformInput& in, const TensorDict& all) final;
  void reward(const RewardInput& in, const HostEnvs::Rows& rows) final;

 protected:
  virtual void on_start(const TensorDict& observation) = 0;
  /// `length` counts this step. An episode that `is_cut` goes on, but is watched no further.
  virtual void on_step(const HostEnvs::Rows& rows, int64_t length, bool is_cut) = 0;
  /// The episode under way turned out to be void.
  virtual void on_discard() {}

 private:
  int64_t owed_, length_ = 0;
  std::optional<int64_t> cut_after_;
  bool is_watching_ = false, is_starting_ = false;
};

/// Keeps their steps, end to end.
class TrajectoryRecorder final : public EpisodeWatcher {
 public:
  using EpisodeWatcher::EpisodeWatcher;

  /// Each observation, "next_" before each, "action", "reward", "terminated", "truncated" and
  /// "episode", with a row for each step.
  NamedTensors arrays() const;

 private:
  void on_start(const TensorDict& observation) override;
  void on_step(const HostEnvs::Rows& rows, int64_t length, bool is_cut) override;
  void on_discard() override;

  TensorDict latest_;
  std::map<std::string, std::vector<torch::Tensor>> columns_;
  size_t steps_ = 0, episode_start_ = 0;
  int64_t episode_ = -1;
};

/// Gives each group of such arrays its own "action", "reward", "terminated" and "truncated", of the
/// step that the row is, with a column for each agent.
void split_by_group(const MultiAgentSpec& spec, NamedTensors& arrays);

}  // namespace wick::detail
