#include <wick/envs/small_tasks.h>

namespace wick {
namespace {
constexpr int64_t kCatchSide = 12;
constexpr int64_t kRecallCues = 3, kRecallLastStep = 6;
}  // namespace

EnvSpec Catch::spec() const {
  return {Spec::bounded({kCatchSide, kCatchSide}, 0, 255, torch::kByte), Spec::categorical(3)};
}

void Catch::reset(const ResetInput& in, EnvOutput& out) {
  row_ = 0;
  column_ = in.rng.index(kCatchSide);
  drift_ = in.rng.index(3) - 1;
  paddle_ = 1 + in.rng.index(kCatchSide - 2);
  draw(out);
}

void Catch::step(const StepInput& in, EnvOutput& out) {
  paddle_ = std::clamp<int64_t>(paddle_ + in.action.index() - 1, 1, kCatchSide - 2);
  if (column_ + drift_ < 0 || column_ + drift_ >= kCatchSide) drift_ = -drift_;
  column_ += drift_;
  out.terminated = ++row_ == kCatchSide - 1;
  if (out.terminated) out.reward = std::abs(column_ - paddle_) <= 1 ? 1 : -1;
  draw(out);
}

void Catch::draw(EnvOutput& out) const {
  const std::span<uint8_t> pixels = out.observation<uint8_t>();
  std::ranges::fill(pixels, 0);
  std::ranges::fill(pixels.last(kCatchSide).subspan(paddle_ - 1, 3), 255);
  pixels[row_ * kCatchSide + column_] = 255;
}

void Catch::expose(State& state) {
  state.add("row", row_);
  state.add("column", column_);
  state.add("drift", drift_);
  state.add("paddle", paddle_);
}

void Catch::render(Canvas& canvas) {
  constexpr double kMiddle = (kCatchSide - 1) / 2.0;
  canvas.view({kMiddle, kMiddle}, 1.6 * kCatchSide);
  canvas.rectangle({kMiddle, kMiddle}, kCatchSide, kCatchSide, Canvas::kGrey);
  canvas.rectangle({static_cast<double>(paddle_), 0}, 3, 1, Canvas::kBlue);
  canvas.circle({static_cast<double>(column_), static_cast<double>(kCatchSide - 1 - row_)}, 0.5,
                Canvas::kOrange);
}

EnvSpec Recall::spec() const {
  return {{{"cue", Spec::categorical(kRecallCues + 1)},  // The last stands for none.
           {"clock", Spec::bounded({1}, 0, 1)},
           {"action_mask", Spec::bounded({kRecallCues + 1}, 0, 1, torch::kBool)}},
          Spec::categorical(kRecallCues + 1)};
}

void Recall::reset(const ResetInput& in, EnvOutput& out) {
  cue_ = in.rng.index(kRecallCues);
  time_ = 0;
  answer_.reset();
  show(out);
}

void Recall::step(const StepInput& in, EnvOutput& out) {
  const int64_t action = in.action.index();
  out.terminated = time_ == kRecallLastStep;
  TORCH_CHECK_VALUE(out.terminated != (action == kRecallCues), "Action ", action,
                    " is masked. Let the policy see \"action_mask\".");
  out.reward = action == cue_ ? 1 : 0;
  if (out.terminated) answer_ = action;
  if (!out.terminated) ++time_;
  show(out);
}

void Recall::show(EnvOutput& out) const {
  out.observation<int64_t>("cue")[0] = time_ == 0 ? cue_ : kRecallCues;
  out.observation("clock")[0] = static_cast<float>(time_) / kRecallLastStep;
  const std::span<bool> legal = out.action_mask();
  std::ranges::fill(legal, time_ == kRecallLastStep);
  legal.back() = time_ != kRecallLastStep;
}

void Recall::render(Canvas& canvas) {
  const auto place = [](int64_t cue) { return Canvas::Point{static_cast<double>(cue - 1), 0.2}; };
  canvas.view({0, 0}, 4);
  if (answer_)
    canvas.circle(place(*answer_), 0.45, answer_ == cue_ ? Canvas::kGreen : Canvas::kRed);
  for (int64_t cue = 0; cue < kRecallCues; ++cue) {
    const bool is_shown = cue == cue_ && (time_ == 0 || answer_);
    canvas.circle(place(cue), 0.35, is_shown ? Canvas::kOrange : Canvas::kGrey);
  }
  const double waited = static_cast<double>(time_) / kRecallLastStep;
  canvas.line({-1.3, -0.7}, {1.3, -0.7}, 0.08, Canvas::kGrey);
  canvas.line({-1.3, -0.7}, {-1.3 + 2.6 * waited, -0.7}, 0.08, Canvas::kBlue);
}

void Recall::expose(State& state) {
  state.add("cue", cue_);
  state.add("time", time_);
}

}  // namespace wick
