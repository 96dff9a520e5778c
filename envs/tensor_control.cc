#include <wick/envs/tensor_control.h>

#include <wick/core/detail/host.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/detail/classic_constants.h>

namespace wick {
namespace {

template <class Plain>
void render_as(const torch::Tensor& state, Canvas& canvas) {
  Plain plain;
  const torch::Tensor first = state[0].to(torch::kCPU, torch::kDouble);
  std::ranges::copy(detail::elements<double>(first), plain.state.begin());
  plain.render(canvas);
}

}  // namespace

namespace detail {

TensorControl::TensorControl(EnvSpec spec, const std::vector<float>& start,
                             const EnvBatchOptions& options)
    : spec_(std::move(spec)),
      start_(to_device(torch::tensor(start), options.device)),
      seed_(static_cast<int64_t>(options.seed)) {
  spec_.max_episode_steps = options.max_episode_steps.value_or(spec_.max_episode_steps);
  TORCH_CHECK_VALUE(options.num_envs > 0 && spec_.max_episode_steps >= 0,
                    "num_envs must be positive and max_episode_steps not negative, found ",
                    options.num_envs, " and ", spec_.max_episode_steps, ".");
  state = start_.new_zeros({options.num_envs, start_.numel()});
  ages_ = start_.new_zeros({options.num_envs}, torch::kLong);
}

TensorDict TensorControl::reset(const torch::Tensor& mask) {
  TORCH_CHECK_VALUE(mask.scalar_type() == torch::kBool && mask.sizes() == ages_.sizes(),
                    "reset needs a bool mask of shape ", ages_.sizes(), ", found ", mask.dtype(),
                    " ", mask.sizes(), ".");
  // On a device a collector resets after every step, and on the CPU only if an episode has ended.
  // With a stream for each step, both get the same starts.
  Rng rng(derive_seed(seed_, "step", steps_), "reset", resets_++);
  const torch::Tensor chosen = to_device(mask, device());
  state = torch::where(chosen.unsqueeze(1), (2 * uniform_like(state, rng) - 1) * start_, state);
  ages_.masked_fill_(chosen, 0);
  return {{{"observation", observe()}}, {size()}};
}

TensorDict TensorControl::step(const torch::Tensor& action) {
  const c10::DimVector wanted = join_sizes(size(), spec_.action.shape());
  TORCH_CHECK_VALUE(action.sizes() == c10::IntArrayRef(wanted), "Expected actions of shape ",
                    c10::IntArrayRef(wanted), ", found ", action.sizes(), ".");
  const auto [reward, terminated] = advance(to_device(action.detach(), device()));
  ++steps_;
  resets_ = 0;
  const int64_t limit = spec_.max_episode_steps > 0 ? spec_.max_episode_steps : INT64_MAX;
  return {{{"observation", observe()},
           {"reward", reward},
           {"terminated", terminated},
           {"truncated", ages_.add_(1) >= limit}},
          {size()}};
}

void TensorControl::expose(State& all) {
  all.add("state", state);
  all.add("ages", ages_);
  all.add("seed", seed_);
  all.add("steps", steps_);
  all.add("resets", resets_);
}

}  // namespace detail

TensorCartPole::TensorCartPole(const EnvBatchOptions& options)
    : TensorControl(CartPole().spec(), {0.05, 0.05, 0.05, 0.05}, options) {}

void TensorCartPole::render(Canvas& canvas) { render_as<CartPole>(state, canvas); }
double TensorCartPole::steps_per_second() const { return CartPole().steps_per_second(); }

TensorCartPole::Outcome TensorCartPole::advance(const torch::Tensor& action) {
  using namespace detail::cart_pole;
  const torch::Tensor speed = state.select(1, 1), angle = state.select(1, 2),
                      spin = state.select(1, 3);
  const torch::Tensor sin = angle.sin(), cos = angle.cos();
  const torch::Tensor force = torch::where(action == 1, kForce, -kForce);
  const torch::Tensor push = (force + kPoleMass * kHalfLength * spin * spin * sin) / kTotalMass;
  const torch::Tensor turn = (kGravity * sin - cos * push) /
                             (kHalfLength * (4.0 / 3 - kPoleMass / kTotalMass * cos * cos));
  const torch::Tensor thrust = push - kPoleMass * kHalfLength / kTotalMass * turn * cos;
  state = state.add(torch::stack({speed, thrust, spin, turn}, 1), kTimeStep);
  const torch::Tensor size = state.abs();
  return {torch::ones_like(speed),
          (size.select(1, 0) > kTrackLimit) | (size.select(1, 2) > kAngleLimit)};
}

TensorPendulum::TensorPendulum(const EnvBatchOptions& options)
    : TensorControl(Pendulum().spec(), {std::numbers::pi_v<float>, 1}, options) {}

void TensorPendulum::render(Canvas& canvas) { render_as<Pendulum>(state, canvas); }
double TensorPendulum::steps_per_second() const { return Pendulum().steps_per_second(); }

TensorPendulum::Outcome TensorPendulum::advance(const torch::Tensor& action) {
  using namespace detail::pendulum;
  using std::numbers::pi;
  const torch::Tensor torque = action.squeeze(1).clamp(-kMaxTorque, kMaxTorque);
  const torch::Tensor tilt = (state.select(1, 0) + pi).remainder(2 * pi) - pi;
  const torch::Tensor spin = state.select(1, 1);
  const torch::Tensor cost = (tilt * tilt).addcmul(spin, spin, 0.1).addcmul(torque, torque, 0.001);
  const torch::Tensor next_spin =
      spin.add(1.5 * kGravity * tilt.sin() + 3 * torque, kTimeStep).clamp(-kMaxSpeed, kMaxSpeed);
  state = torch::stack({tilt.add(next_spin, kTimeStep), next_spin}, 1);
  return {-cost, torch::zeros_like(cost, torch::kBool)};
}

torch::Tensor TensorPendulum::observe() const {
  const torch::Tensor angle = state.select(1, 0);
  return torch::stack({angle.cos(), angle.sin(), state.select(1, 1)}, 1);
}

}  // namespace wick
