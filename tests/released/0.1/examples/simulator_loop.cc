// PPO inside a game that owns its loop. Drones appear at random, and all share one policy, which
// learns to fly them to the landing pad in the middle of the field.
#include <wick/wick.h>

#include <cmath>
#include <iostream>
#include <numeric>

namespace {

constexpr int64_t kMostDrones = 16;

struct Drone {
  int64_t id;
  double x, y;
  int ticks_left = 40;
  double score = 0;
  bool gone = false;

  /// It earns the distance that it gains, and 1 more for landing or 1 less for getting lost.
  wick::Outcome fly(int64_t direction) {
    const double before = std::hypot(x, y);
    (direction < 2 ? x : y) += direction % 2 == 0 ? 0.1 : -0.1;
    const double after = std::hypot(x, y);
    const bool landed = after < 0.15, lost = after > 1.5;
    const double reward = before - after + (landed ? 1 : 0) - (lost ? 1 : 0);
    score += reward;
    gone = --ticks_left == 0 || landed || lost;
    return {.reward = reward, .terminated = landed || lost, .truncated = ticks_left == 0};
  }
};

class Game {
 public:
  void tick(wick::EmbeddedAgent& pilot) {
    while (std::ssize(drones_) < kMostDrones && rng_.uniform() < 0.5) {
      drones_.push_back({.id = next_id_++, .x = rng_.uniform(-1, 1), .y = rng_.uniform(-1, 1)});
    }

    std::vector<int64_t> ids;
    for (const Drone& drone : drones_) ids.push_back(drone.id);
    const torch::Tensor directions = pilot.act(ids, positions());

    std::vector<wick::Outcome> outcomes;
    for (int64_t i = 0; i < std::ssize(drones_); ++i) {
      outcomes.push_back(drones_[i].fly(directions[i].item<int64_t>()));
      if (drones_[i].gone) scores.push_back(drones_[i].score);
    }
    // The new positions tell it what the future was worth to a drone whose time ran out.
    pilot.observe(ids, outcomes, wick::TensorDict{{"observation", positions()}});

    std::erase_if(drones_, [](const Drone& drone) { return drone.gone; });
  }

  std::vector<double> scores;  // Of the drones that are gone.

 private:
  /// [drones, 2]
  torch::Tensor positions() const {
    std::vector<double> all;
    for (const Drone& drone : drones_) all.insert(all.end(), {drone.x, drone.y});
    return at::tensor(all, torch::kDouble).view({std::ssize(drones_), 2});
  }

  wick::Rng rng_{1, "game"};
  std::vector<Drone> drones_;
  int64_t next_id_ = 0;
};

wick::Agent ppo_agent() {
  wick::Rng rng(1);
  auto actor = wick::categorical_actor(wick::mlp({.in = 2, .out = 4, .hidden = {32, 32}}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 2, .out = 1, .hidden = {32, 32}}, rng));
  const wick::ClipPPOOptions ppo{.normalize_advantage = true};
  return {.loss = std::make_shared<wick::ClipPPOLoss>(actor, critic, ppo),
          .policy = actor,
          .estimator = std::make_shared<wick::GAE>(critic, wick::GAEOptions{.gamma = 0.95})};
}

}  // namespace

int main() {
  const wick::EnvSpec spec{wick::Spec::unbounded({2}), wick::Spec::categorical(4)};
  const wick::OnPolicyOptions loop{.steps = 32, .epochs = 4, .minibatch_size = 128};
  wick::RunOptions run{.seed = 1, .total_frames = 60'000, .log = {.every_frames = 10'000}};
  run.learner.update.optimizer = wick::AdamOptions{.lr = 1e-3};

  wick::EmbeddedAgent pilot(spec, ppo_agent(), loop, run, {.agents = kMostDrones});
  pilot.trainer().on_log = [](const wick::Metrics& row) {
    if (!row.contains("episode_return")) return;
    std::cout << row.at("frames") << " frames: return " << row.at("episode_return") << '\n';
  };

  // It learns inside `act` and `observe`, and freezes at total_frames.
  Game game;
  while (!pilot.is_frozen()) game.tick(pilot);

  game.scores.clear();
  while (game.scores.size() < 500) game.tick(pilot);
  const double total = std::accumulate(game.scores.begin(), game.scores.end(), 0.0);
  std::cout << "final return " << total / static_cast<double>(game.scores.size()) << '\n';
}
