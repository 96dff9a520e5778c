#pragma once
// What the plain and the tensor forms of a task share.
#include <numbers>

namespace wick::detail {

namespace cart_pole {
constexpr double kTrackLimit = 2.4, kAngleLimit = 12 * std::numbers::pi / 180, kTimeStep = 0.02;
constexpr double kGravity = 9.8, kPoleMass = 0.1, kTotalMass = 1.1, kHalfLength = 0.5, kForce = 10;
}  // namespace cart_pole

namespace pendulum {
constexpr double kMaxSpeed = 8, kMaxTorque = 2, kGravity = 10, kTimeStep = 0.05;
}

}  // namespace wick::detail
