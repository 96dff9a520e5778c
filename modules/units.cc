#include <wick/modules/units.h>

#include <wick/modules/detail/action_range.h>

#include <algorithm>

namespace wick {

StandardAction::StandardAction(Spec action) : spec_(std::move(action)) {
  TORCH_CHECK_VALUE(spec_.counts().empty(), "StandardAction needs a continuous action, found ",
                    spec_, ".");
  const detail::ActionRange range(spec_);
  centre_ = register_buffer("centre", torch::tensor(range.centre).to(default_device()));
  radius_ = register_buffer("radius", torch::tensor(range.radius).to(default_device()));
}

torch::Tensor StandardAction::forward(const torch::Tensor& action) const {
  TORCH_CHECK_VALUE(action.dim() > 0 && action.size(-1) == centre_.numel(), "Expected ",
                    centre_.numel(), " numbers a step for the action ", spec_, ", found the shape ",
                    action.sizes(), ".");
  return (action - centre_) / radius_;
}

bool StandardAction::changes(const Spec& action) {
  if (!action.counts().empty()) return false;
  const detail::ActionRange range(action);
  return std::ranges::count(range.centre, 0.0F) < action.numel() ||
         std::ranges::count(range.radius, 1.0F) < action.numel();
}

}  // namespace wick
