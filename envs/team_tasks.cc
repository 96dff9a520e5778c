#include <wick/envs/team_tasks.h>

#include <cmath>

namespace wick {
namespace {

constexpr float kSpreadRadius = 0.15F;

float distance_between(const float* first, const float* second) {
  const float x = first[0] - second[0], y = first[1] - second[1];
  return std::sqrt(x * x + y * y);
}

}  // namespace

MultiAgentSpec TwoStepGame::spec() const {
  const Spec stage = Spec::bounded({3}, 0, 1);
  return {.groups = {{"agents", 2, stage, Spec::categorical(2)}}, .state = stage};
}

void TwoStepGame::show(MultiAgentOutput& out) const {
  for (const std::span<float> seen : {out[0].observation(), out[1].observation(), out.state()}) {
    std::ranges::fill(seen, 0);
    seen[stage_] = 1;
  }
}

void TwoStepGame::reset(const ResetInput& /*in*/, MultiAgentOutput& out) {
  stage_ = 0;
  show(out);
}

void TwoStepGame::step(const MultiAgentInput& in, MultiAgentOutput& out) {
  constexpr double kPayoff[2][2] = {{0, 1}, {1, 8}};
  const int64_t first = in.action(0).index(), second = in.action(1).index();
  if (stage_ == 0) {
    stage_ = 1 + first;
    return show(out);
  }
  out.reward_all(stage_ == 1 ? 7 : kPayoff[first][second]);
  out.terminated = true;
}

Spread::Spread(SpreadOptions options)
    : agents_(checked(options).agents),
      position_(2 * agents_),
      velocity_(2 * agents_),
      landmark_(2 * agents_) {}

MultiAgentSpec Spread::spec() const {
  return {.groups = {{"agents", agents_, Spec::unbounded({4 * agents_ + 2}), Spec::categorical(5)}},
          .max_episode_steps = 25};
}

void Spread::show(MultiAgentOutput& out) const {
  for (int64_t agent = 0; agent < agents_; ++agent) {
    const float* own = &position_[2 * agent];
    float* seen = out[agent].observation().data();
    const auto add = [&](const float* point, float x = 0, float y = 0) {
      *seen++ = point[0] - x;
      *seen++ = point[1] - y;
    };
    add(&velocity_[2 * agent]);
    add(own);
    for (int64_t i = 0; i < agents_; ++i) add(&landmark_[2 * i], own[0], own[1]);
    for (int64_t i = 0; i < agents_; ++i) {
      if (i != agent) add(&position_[2 * i], own[0], own[1]);
    }
  }
}

void Spread::reset(const ResetInput& in, MultiAgentOutput& out) {
  for (float& x : position_) x = static_cast<float>(in.rng.uniform(-1, 1));
  for (float& x : landmark_) x = static_cast<float>(in.rng.uniform(-1, 1));
  std::ranges::fill(velocity_, 0);
  show(out);
}

double Spread::cost() const {
  double total = 0;
  for (int64_t i = 0; i < agents_; ++i) {
    float nearest = INFINITY;
    for (int64_t agent = 0; agent < agents_; ++agent) {
      const float* own = &position_[2 * agent];
      nearest = std::min(nearest, distance_between(own, &landmark_[2 * i]));
      if (agent < i && distance_between(own, &position_[2 * i]) < 2 * kSpreadRadius) total += 1;
    }
    total += nearest;
  }
  return total;
}

void Spread::step(const MultiAgentInput& in, MultiAgentOutput& out) {
  constexpr float kSeconds = 0.1F, kSpeedKept = 0.75F, kForce = 5;
  constexpr float kPush[5][2] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {0, 1}};
  for (int64_t agent = 0; agent < agents_; ++agent) {
    const float* push = kPush[in.action(agent).index()];
    for (int64_t axis = 0; axis < 2; ++axis) {
      float& speed = velocity_[2 * agent + axis];
      speed = kSpeedKept * speed + kForce * kSeconds * push[axis];
      position_[2 * agent + axis] += kSeconds * speed;
    }
  }
  out.reward_all(-cost());
  show(out);
}

void Spread::expose(State& state) {
  state.add("position", position_);
  state.add("velocity", velocity_);
  state.add("landmark", landmark_);
}

void Spread::render(Canvas& canvas) {
  canvas.view({0, 0}, 4);
  for (int64_t i = 0; i < agents_; ++i)
    canvas.circle({position_[2 * i], position_[2 * i + 1]}, kSpreadRadius, Canvas::kBlue);
  for (int64_t i = 0; i < agents_; ++i)
    canvas.circle({landmark_[2 * i], landmark_[2 * i + 1]}, 0.05, Canvas::kBlack);
}

}  // namespace wick
