// What the classic control tasks look like.
#include <wick/envs/classic_control.h>

#include <cmath>

namespace wick {
namespace {

/// The far end of a rod that leans this far from upright, clockwise.
Canvas::Point rod_end(Canvas::Point start, double length, double angle) {
  return {start.x + length * std::sin(angle), start.y + length * std::cos(angle)};
}

void draw_mountain_car(Canvas& canvas, double position, double goal) {
  const auto height = [](double x) { return 0.45 * std::sin(3 * x); };
  canvas.view({-0.3, 0.06}, 1.9);
  std::vector<Canvas::Point> hills = {{0.7, -1}, {-1.3, -1}};
  for (int i = 0; i <= 100; ++i) hills.push_back({-1.3 + 0.02 * i, height(-1.3 + 0.02 * i)});
  canvas.polygon(hills, Canvas::kGrey);

  const double top = height(goal) + 0.18;
  canvas.line({goal, height(goal)}, {goal, top}, 0.008, Canvas::kBlack);
  canvas.polygon({{goal, top}, {goal + 0.09, top - 0.03}, {goal, top - 0.06}}, Canvas::kGreen);

  const double lean = -std::atan(1.35 * std::cos(3 * position));
  const auto on_car = [&](double ahead, double above) {
    const Canvas::Point below = rod_end({position, height(position)}, ahead, lean + M_PI_2);
    return rod_end(below, above, lean);
  };
  canvas.line(on_car(-0.05, 0.06), on_car(0.05, 0.06), 0.06, Canvas::kBlue);
  for (const double ahead : {-0.045, 0.045})
    canvas.circle(on_car(ahead, 0.022), 0.022, Canvas::kBlack);
}

}  // namespace

void CartPole::render(Canvas& canvas) {
  const Canvas::Point cart{state[0], 0};
  canvas.view({0, 0.5}, 5.4);
  canvas.line({-2.4, 0}, {2.4, 0}, 0.03, Canvas::kGrey);
  canvas.rectangle(cart, 0.5, 0.3, Canvas::kBlue);
  canvas.line(cart, rod_end(cart, 1, state[2]), 0.08, Canvas::kOrange);
  canvas.circle(cart, 0.05, Canvas::kBlack);
}

void Pendulum::render(Canvas& canvas) {
  canvas.view({0, 0}, 3.6);
  canvas.line({0, 0}, rod_end({0, 0}, 1, -state[0]), 0.16, Canvas::kOrange);
  canvas.circle({0, 0}, 0.05, Canvas::kBlack);
}

void Acrobot::render(Canvas& canvas) {
  const Canvas::Point elbow = rod_end({0, 0}, 1, M_PI - state[0]);
  canvas.view({0, 0}, 6.6);
  canvas.line({-2.5, 1}, {2.5, 1}, 0.03, Canvas::kGreen);
  canvas.line({0, 0}, elbow, 0.18, Canvas::kBlue);
  canvas.line(elbow, rod_end(elbow, 1, M_PI - state[0] - state[1]), 0.18, Canvas::kOrange);
  for (const Canvas::Point joint : {Canvas::Point(), elbow})
    canvas.circle(joint, 0.06, Canvas::kBlack);
}

void MountainCar::render(Canvas& canvas) { draw_mountain_car(canvas, state[0], 0.5); }

void MountainCarContinuous::render(Canvas& canvas) { draw_mountain_car(canvas, state[0], 0.45); }

}  // namespace wick
