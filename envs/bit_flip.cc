#include <wick/envs/bit_flip.h>

#include <algorithm>

namespace wick {

BitFlip::BitFlip(const BitFlipOptions& options)
    : bits_(checked(options).bits),
      goal_(bits_),
      limit_(options.max_episode_steps.value_or(options.bits)) {}

EnvSpec BitFlip::spec() const {
  const int64_t count = std::ssize(bits_);
  const Spec row = Spec::bounded({count}, 0, 1);
  return {{{"achieved_goal", row}, {"desired_goal", row}},
          Spec::categorical(count),
          std::max<int64_t>(limit_, 0)};
}

void BitFlip::reset(const ResetInput& in, EnvOutput& out) {
  const auto draw = [&] { return static_cast<float>(in.rng.index(2)); };
  std::ranges::generate(bits_, draw);
  goal_ = bits_;
  while (goal_ == bits_) std::ranges::generate(goal_, draw);
  steps_ = 0;
  show(out);
}

void BitFlip::step(const StepInput& in, EnvOutput& out) {
  float& bit = bits_.at(in.action.index());
  bit = 1 - bit;
  const auto [reward, is_match] = outcome(bits_, goal_);
  out.reward = reward;
  out.terminated = is_match;
  if (++steps_ == limit_ || is_match) out.log("is_success", is_match ? 1 : 0);
  show(out);
}

GoalOutcome BitFlip::outcome(std::span<const float> achieved,
                             std::span<const float> desired) const {
  const bool is_match = std::ranges::equal(achieved, desired);
  return {is_match ? 0.0 : -1.0, is_match};
}

void BitFlip::show(EnvOutput& out) const {
  std::ranges::copy(bits_, out.observation("achieved_goal").begin());
  std::ranges::copy(goal_, out.observation("desired_goal").begin());
}

void BitFlip::render(Canvas& canvas) {
  const auto count = static_cast<double>(bits_.size());
  canvas.view({(count - 1) / 2, 0}, std::max(count + 1, 6.0));
  for (size_t i = 0; i < bits_.size(); ++i) {
    const auto x = static_cast<double>(i);
    canvas.rectangle({x, 0.7}, 0.8, 0.8, goal_[i] > 0 ? Canvas::kBlack : Canvas::kGrey);
    canvas.circle({x, -0.7}, 0.45, bits_[i] == goal_[i] ? Canvas::kGreen : Canvas::kRed);
    canvas.circle({x, -0.7}, 0.3, bits_[i] > 0 ? Canvas::kBlack : Canvas::kGrey);
  }
}

void BitFlip::expose(State& state) {
  state.add("bits", bits_);
  state.add("goal", goal_);
  state.add("steps", steps_);
}

}  // namespace wick
