#pragma once
#include <wick/envs/detail/env_wrapper.h>
#include <wick/envs/detail/joint_row.h>
#include <wick/modules/policy.h>

#include <deque>
#include <set>

namespace wick {

namespace detail {
class PolicyRunner;
}

struct Opponent {
  /// It acts on joint steps, as a Lineup does. Nothing may change it while it plays.
  std::shared_ptr<Policy> policy;
  double weight = 1;     // How often it is drawn, beside the others.
  int64_t id = 0;        // Not negative. The results of its games have it.
  bool explores = true;  // A scripted or a random one must.
};

struct Opponents {
  std::vector<Opponent> all;
  double mirror = 0;  // The share of the games that have no opponent.

  /// A place in `all`, or -1 for none.
  int64_t draw(Rng& rng) const;
};

struct ArenaOptions {
  uint64_t seed = 0;
  /// The policy's place among the spec's `sides()`. By default it takes each in turn.
  std::optional<int64_t> side = {};
  /// A run that has self-play replaces them before each batch, and those are cloned.
  std::shared_ptr<const Opponents> opponents = {};
};

/// Environments of several agents, in which the policy plays one side and an opponent the others.
/// Each episode draws its opponent, and each opponent acts for all of its games at once.
///
/// To the policy, the other sides never act, and a step's reward is that of its own side. There are
/// two more observations: the "opponent", which is its id or -1, and the "score" at an episode's
/// end. Against one other side that is 1 for the higher return, ½ for the same and else 0, and
/// against several it is the mean of those.
///
/// An evaluation logs whether the policy's side had the highest return alone ("win"), shared it
/// ("draw") or not ("loss"). With more than two sides it logs the "score", and with several groups
/// the return of each.
class Arena final : public detail::EnvWrapper {
 public:
  /// The "opponent" of a game whose own was replaced on the way.
  static constexpr int64_t kReplaced = -2;

  explicit Arena(std::shared_ptr<BatchedEnv> inner, const ArenaOptions& options = {});

  void reset_rows(std::span<const bool> mask) override;
  void step_rows() override;
  void set_evaluation(bool evaluation) override;
  void set_run_progress(const RunProgress& now) override;
  Metrics take_episode_metrics(int64_t env) override;
  void expose(State& state) override;

  /// How many of an evaluation's episodes differed in their actions or their result.
  int64_t distinct_games() const { return std::ssize(games_); }

 private:
  // Tensors go through its rows.
  // NOLINTBEGIN(bugprone-parent-virtual-call)
  TensorDict reset_tensors(const torch::Tensor& mask) override { return HostEnvs::reset(mask); }
  TensorDict step_tensors(const torch::Tensor& action) override { return HostEnvs::step(action); }
  // NOLINTEND(bugprone-parent-virtual-call)

  void take_opponents(std::shared_ptr<const Opponents> opponents, bool clones);
  void widen_memory();
  bool is_opposed(int64_t env, int64_t agent) const;
  void play(size_t opponent);
  void take_observation(int64_t env);
  void count_step(int64_t env);
  void log_episode(int64_t env, std::span<const double> returns);

  const MultiAgentSpec& agents_;
  ArenaOptions options_;
  std::vector<MultiAgentSpec::Agents> sides_;
  std::vector<int64_t> side_of_, first_action_;  // By agent.
  detail::AgentColumn<bool> inner_acts_, own_acts_;
  detail::AgentColumn<float> rewards_;
  std::span<int64_t> shown_id_;
  std::span<float> score_;
  std::vector<std::shared_ptr<detail::PolicyRunner>> runners_;  // By place among the opponents.
  Rng rng_;

  // By environment, and then by agent or by side and group.
  std::vector<int64_t> place_, id_, side_;
  std::vector<uint8_t> acted_, is_first_;
  std::vector<double> returns_;
  torch::Tensor memory_;  // The opponents' states, end to end. It widens as they need.

  bool evaluation_ = false;
  std::vector<std::deque<Metrics>> logged_;
  std::vector<size_t> hashes_;
  std::set<size_t> games_;
};

}  // namespace wick
