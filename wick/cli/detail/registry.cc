#include <wick/cli/detail/registry.h>

#include <wick/envs/classic_control.h>

namespace wick::detail {

const std::vector<NamedEnv>& named_envs() {
  static const std::vector<NamedEnv> envs = {
      {"CartPole-v1", [] { return std::make_unique<CartPole>(); }},
      {"Pendulum-v1", [] { return std::make_unique<Pendulum>(); }},
      {"Acrobot-v1", [] { return std::make_unique<Acrobot>(); }},
      {"MountainCar-v0", [] { return std::make_unique<MountainCar>(); }},
      {"MountainCarContinuous-v0", [] { return std::make_unique<MountainCarContinuous>(); }}};
  return envs;
}

const std::vector<NamedLoss>& named_losses() {
  static const std::vector<NamedLoss> losses = [] {
    std::vector<NamedLoss> all = on_policy_losses();
    std::ranges::move(off_policy_losses(), std::back_inserter(all));
    return all;
  }();
  return losses;
}

}  // namespace wick::detail
