#pragma once
#include <wick/envs/multi_agent_spec.h>

namespace wick::detail {

/// One environment's row in a batch of several agents, and the rules that hold for it whatever
/// fills it in.
class JointRow {
 public:
  struct Agent {
    std::string name;
    const AgentGroup* group;
    size_t place;                          // In its group.
    std::span<ObservationColumn> columns;  // Its group's observations, in which that is its row.
    std::span<bool> mask;                  // Empty if there is none.
    bool *acts, *observed, *terminated, *truncated;
    float* reward;
    size_t first_action;
    bool acted = false;  // In the step that is under way.
  };

  explicit JointRow(std::shared_ptr<const MultiAgentSpec> spec);
  JointRow(const JointRow&) = delete;
  JointRow& operator=(const JointRow&) = delete;

  /// Finds the row, among columns in the order of the joint spec. Call it before the rest.
  void place(std::span<const ObservationColumn> columns, size_t row);
  std::span<Agent> agents() { return agents_; }
  const Agent& agent(int64_t number) const;

  /// Notes who acts, and keeps their actions within bounds. It throws for one that is not legal.
  void begin_step(std::span<const float> actions);
  void begin_episode();
  std::span<const float> actions() const { return actions_; }
  Action action(int64_t number) const;

  /// Once the row has been written: blanks what was not observed, and opens the masks that do not
  /// matter. Returns the step's reward: the first team's if the spec has teams, else everyone's.
  double finish(bool is_over);

 private:
  void take_action(const Agent& agent);
  void check_choices(const Agent& agent, const Spec& spec, size_t first, std::span<bool>& mask);
  static void blank(const Agent& agent);

  std::shared_ptr<const MultiAgentSpec> spec_;
  std::vector<ObservationColumn> columns_;
  std::vector<Agent> agents_;
  MultiAgentSpec::Agents scored_;
  std::vector<float> actions_;
  std::vector<int64_t> as_integers_;
};

/// One of the five columns that every agent has, in joint steps that lie in host memory.
template <class T>
class AgentColumn {
 public:
  AgentColumn(const MultiAgentSpec& spec, const TensorDict& steps, const char* name) {
    for (const AgentGroup& group : spec.groups) {
      const torch::Tensor& leaf = kept_.emplace_back(steps.at(Key(group.name) / name).contiguous());
      for (int64_t place = 0; place < group.count; ++place)
        agents_.emplace_back(leaf.data_ptr<T>() + place, group.count);
    }
  }

  T& operator()(int64_t row, int64_t agent) const {
    const auto [first, stride] = agents_[agent];
    return first[row * stride];
  }

 private:
  std::vector<torch::Tensor> kept_;
  std::vector<std::pair<T*, int64_t>> agents_;
};

}  // namespace wick::detail
