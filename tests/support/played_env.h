#pragma once
#include <wick/envs/env_batch.h>

namespace wick::test {

/// Agents whose every step is written out. `play(time, in, out)` gets a null `in` at time 0.
class PlayedEnv final : public MultiAgentEnv, public Stateful {
 public:
  using Play = std::function<void(int64_t time, const MultiAgentInput* in, MultiAgentOutput& out)>;

  PlayedEnv(MultiAgentSpec spec, Play play) : spec_(std::move(spec)), play_(std::move(play)) {}

  MultiAgentSpec spec() const override { return spec_; }
  void reset(const ResetInput& /*in*/, MultiAgentOutput& out) override {
    play_(time_ = 0, nullptr, out);
  }
  void step(const MultiAgentInput& in, MultiAgentOutput& out) override { play_(++time_, &in, out); }
  void expose(State& state) override { state.add("time", time_); }

 private:
  MultiAgentSpec spec_;
  Play play_;
  int64_t time_ = 0;
};

/// So many "players" that each see one number and have two actions.
inline MultiAgentSpec players(int64_t count, int64_t max_episode_steps = 0) {
  return {.groups = {{"players", count, Spec::unbounded({1}), Spec::categorical(2)}},
          .max_episode_steps = max_episode_steps};
}

inline std::shared_ptr<EnvBatch> played(const MultiAgentSpec& spec, const PlayedEnv::Play& play,
                                        const EnvBatchOptions& options = {}) {
  return make_envs<PlayedEnv>(options, spec, play);
}

}  // namespace wick::test
