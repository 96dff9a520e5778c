#pragma once
#include <wick/core/fields.h>
#include <wick/envs/canvas.h>
#include <wick/envs/multi_agent_env.h>

// Tasks in which a group of "agents" shares one reward.
namespace wick {

/// TwoStep-v0, from Rashid et al. 2018 (arXiv:1803.11485), section 5. Two agents have two actions.
/// The first agent's first action picks a game. One pays 7 whatever they do. The other pays 8 if
/// both take action 1, 1 if only one does, and else 0. Each sees the state: which of the three
/// stages it is, one-hot.
class TwoStepGame final : public MultiAgentEnv, public Stateful {
 public:
  MultiAgentSpec spec() const override;
  void reset(const ResetInput& in, MultiAgentOutput& out) override;
  void step(const MultiAgentInput& in, MultiAgentOutput& out) override;
  void expose(State& state) override { state.add("stage", stage_); }

 private:
  void show(MultiAgentOutput& out) const;

  int64_t stage_ = 0;
};

struct SpreadOptions {
  int64_t agents = 3;

  Fields fields() { return {{"agents", agents, {.low = 1, .high = 64}, "And as many landmarks."}}; }
};

/// Spread-v0, after the cooperative navigation of Lowe et al. 2017 (arXiv:1706.02275). For 25 steps
/// each agent coasts, or pushes left, right, down or up. Each step costs the team the distance from
/// every landmark to its nearest agent, and 1 for each pair of agents that overlap. An agent sees
/// its velocity and position, and where the landmarks and the other agents are from there.
class Spread final : public MultiAgentEnv, public Stateful, public Renderable {
 public:
  explicit Spread(SpreadOptions options = {});

  MultiAgentSpec spec() const override;
  void reset(const ResetInput& in, MultiAgentOutput& out) override;
  void step(const MultiAgentInput& in, MultiAgentOutput& out) override;
  void expose(State& state) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 10; }

 private:
  double cost() const;
  void show(MultiAgentOutput& out) const;

  int64_t agents_;
  std::vector<float> position_, velocity_, landmark_;  // x and y of each.
};

}  // namespace wick
