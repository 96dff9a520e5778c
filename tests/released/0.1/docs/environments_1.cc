#include <wick/wick.h>

#include <algorithm>
#include <iostream>

// Walk left or right; the episode ends at the right-hand end.
class Corridor final : public wick::Env {
 public:
  wick::EnvSpec spec() const override {
    return {wick::Spec::bounded({1}, 0.0, 1.0), wick::Spec::categorical(2), 50};
  }
  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    cell_ = in.rng.index(4);
    out.observe({static_cast<double>(cell_) / kGoal});
  }
  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    cell_ = std::max<int64_t>(cell_ + (in.action.index() == 1 ? 1 : -1), 0);
    out.observe({static_cast<double>(cell_) / kGoal});
    out.terminated = cell_ == kGoal;
    out.reward = out.terminated ? 1 : -0.01;
  }

 private:
  static constexpr int64_t kGoal = 8;
  int64_t cell_ = 0;
};

int main() {
  wick::check_env<Corridor>();

  wick::Rng rng(1);
  auto actor = wick::categorical_actor(wick::mlp({.in = 1, .out = 2}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 1, .out = 1}, rng));
  const wick::Agent agent{.loss = std::make_shared<wick::ClipPPOLoss>(actor, critic),
                          .policy = actor,
                          .estimator = std::make_shared<wick::GAE>(critic)};
  wick::OnPolicyTrainer trainer({.training = wick::make_envs<Corridor>({.num_envs = 8})}, agent,
                                {.steps = 32}, {.total_frames = 10'000});
  std::cout << trainer.train().evaluation.return_mean << '\n';
}
