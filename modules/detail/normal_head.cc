#include <wick/modules/detail/normal_head.h>

#include <cmath>

namespace wick::detail {

NormalHead::NormalHead(torch::nn::Module& owner, const Spec& action, double initial_std,
                       Units units)
    : bounds(owner, action, false) {
  TORCH_CHECK_VALUE(initial_std > 0, "initial_std must be positive, found ", initial_std, ".");
  log_std =
      owner.register_parameter("log_std", torch::full_like(bounds.low, std::log(initial_std)));
  if (units == Units::kEnvironment || !StandardAction::changes(action)) return;
  standard = owner.register_module("units", std::make_shared<StandardAction>(action));
  standard->to(log_std.device(), log_std.scalar_type());
}

Normal NormalHead::distribution(const torch::Tensor& means) const {
  bounds.check_output(means, 1);
  if (!standard) return {means, log_std.exp()};
  return {standard->inverse(means), standard->radius() * log_std.exp()};
}

}  // namespace wick::detail
