#pragma once
#include <wick/collectors/arena.h>
#include <wick/collectors/detail/recorder.h>

namespace wick::detail {

/// The Recorders of a simulator's groups, and of the frozen opponents that play some of their ids.
/// As a source, its batches hold only the results of those games, and its episodes are the first
/// group's. The simulator and the trainer may each have a thread.
class GroupRecorders final : public BatchSource {
 public:
  struct Group {
    std::string name;
    std::shared_ptr<Recorder> recorder;
    int64_t batch_frames;
    int64_t agent = 0;  // Whose policy an opponent plays its ids with.
  };

  /// There is a Lineup in `pool` for each place among the opponents, to show what it remembers.
  GroupRecorders(EnvSpec spec, std::vector<Group> groups,
                 const std::vector<std::shared_ptr<Policy>>& pool = {}, uint64_t seed = 0);

  /// As EmbeddedAgent's. An empty name stands for the only group.
  torch::Tensor act(std::string_view group, c10::IntArrayRef ids, const TensorDict& inputs,
                    bool frozen);
  void observe(std::string_view group, c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
               const TensorDict& last_inputs);
  bool draw_opponent(std::string_view group, c10::IntArrayRef ids);

  const std::vector<Group>& groups() const { return groups_; }
  bool has_full_batch() const;
  bool has_steps() const;
  int64_t skipped() const;
  /// Has every group count the frames of all.
  void share_frames();

  const EnvSpec& spec() const override { return spec_; }
  int64_t num_envs() const override { return 1; }
  void collect_into(TensorDict& batch, std::optional<int64_t> steps) override;
  int64_t frames() const override { return groups_.front().recorder->frames(); }
  std::vector<Episode> take_episodes() override {
    return groups_.front().recorder->take_episodes();
  }
  Metrics take_metrics() override { return {}; }
  void set_run_progress(const RunProgress& progress) override;
  void set_policy(std::shared_ptr<Policy> /*policy*/) override {}
  void restart() override;
  bool can_save_state() const override { return groups_.front().recorder->can_save_state(); }
  void expose(State& state) override;

 private:
  using Rows = std::vector<int64_t>;
  struct Drawn {
    int64_t place, id;
  };

  size_t index_of(std::string_view group) const;
  const std::shared_ptr<Policy>& member(const Policy& lineup, size_t group) const;
  /// The rows of `ids` by their opponent's place, with -1 for the learner.
  std::map<int64_t, Rows> rows_by_player(size_t group, c10::IntArrayRef ids) const;
  Recorder& player(size_t group, int64_t place) const;

  EnvSpec spec_;
  std::vector<Group> groups_;
  std::vector<std::vector<std::unique_ptr<Recorder>>> pool_;  // By place, and then by group.

  mutable std::mutex mutex_;  // Guards all that follows.
  std::shared_ptr<const Opponents> opponents_;
  std::map<std::pair<int64_t, int64_t>, Drawn> places_;  // By group and id.
  std::vector<int64_t> met_;   // For each game that has ended: the opponent's id,
  std::vector<float> scores_;  // and the learner's score.
  Rng rng_;
};

}  // namespace wick::detail
