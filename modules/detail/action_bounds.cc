#include <wick/modules/detail/action_bounds.h>

#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace wick::detail {

ActionBounds::ActionBounds(torch::nn::Module& owner, Spec action, bool finite)
    : spec(std::move(action)) {
  TORCH_CHECK_VALUE(spec.counts().empty(), "This actor needs continuous actions, found ", spec,
                    spec.is_discrete() ? ". Use a categorical one." : ". Use a composite one.");
  const auto spans = [](float from, float to) { return std::isfinite(to - from); };
  TORCH_CHECK_VALUE(
      !finite || (spec.has_finite_bounds() && std::ranges::equal(spec.low(), spec.high(), spans)),
      "This actor squashes actions between finite bounds, found ", spec,
      ". Give the action its real range.");
  TORCH_CHECK_VALUE(
      !finite || spec.low() != spec.high(),
      "No element of the action has distinct bounds, so there is nothing to learn: ", spec, ".");
  const auto options = parameter_options(owner).value_or(default_options().dtype(torch::kFloat));
  const auto side = [&](const std::vector<float>& bounds, double open) {
    return bounds.empty() ? torch::full({spec.numel()}, open, options)
                          : torch::tensor(bounds).to(options);
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  low = owner.register_buffer("low", side(spec.low(), -kInfinity));
  high = owner.register_buffer("high", side(spec.high(), kInfinity));
  if (!spec.whole().empty())
    whole = owner.register_buffer("whole", flags(spec.whole()).to(low.device()));
  if (finite && !std::ranges::equal(spec.low(), spec.high(), std::less()))
    locked = owner.register_buffer("locked", low == high);
}

torch::Tensor ActionBounds::project(const torch::Tensor& action) const {
  return (whole.defined() ? torch::where(whole, action.round(), action) : action).clamp(low, high);
}

void ActionBounds::check_output(const torch::Tensor& output, int64_t per_action) const {
  TORCH_CHECK_VALUE(output.dim() > 0 && output.size(-1) == per_action * spec.numel(),
                    "For the action ", spec, ", this actor's network must give ",
                    per_action * spec.numel(), " numbers a step, and it gave the shape ",
                    output.sizes(), ".");
}

}  // namespace wick::detail
