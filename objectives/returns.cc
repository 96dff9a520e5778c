#include <wick/objectives/returns.h>

#include <wick/core/checks.h>
#include <wick/core/detail/fused_rows.h>
#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/kernels/elementwise.h>

namespace wick {
namespace {

void check_trajectory(std::string_view operation, const Trajectory& steps) {
  check_same_shape(operation,
                   {steps.reward, steps.value, steps.next_value, steps.terminated, steps.done});
  TORCH_CHECK_VALUE(steps.reward.dim() > 0 && steps.reward.numel() > 0, operation,
                    " needs steps along a last, time dimension, found the shape ",
                    steps.reward.sizes(), ".");
}

/// A discount, which is one number or one for each step.
torch::Tensor factor(const Operand& operand, const torch::Tensor& like) {
  const torch::Tensor value = operand.to(like.options());
  if (value.dim() > 0) check_same_shape("A discount", {like, value});
  return value;
}

/// x[t + by] at each t, with zeros past the end.
torch::Tensor later(const torch::Tensor& x, int64_t by) {
  return torch::constant_pad_nd(x.slice(-1, by), {0, by});
}

/// Whether the same episode has another step in this batch.
torch::Tensor continues(const Trajectory& steps) {
  const torch::Tensor open = steps.done.logical_or(steps.terminated).logical_not();
  open.select(-1, -1).zero_();
  return open;
}

}  // namespace

torch::Tensor reverse_scan(const torch::Tensor& x, const torch::Tensor& decay) {
  check_same_shape("reverse_scan", {x, decay});
  TORCH_CHECK_VALUE(x.dim() > 0, "reverse_scan needs a time dimension.");
  if (fast_path() && detail::is_plain_float(x) && detail::is_plain_float(decay) &&
      !x.requires_grad() && !decay.requires_grad()) {
    torch::Tensor out = detail::host_empty(x.sizes());
    kernels::reverse_scan(detail::elements(x), detail::elements(decay), x.size(-1),
                          detail::elements(out));
    return out;
  }
  // After each round every step has taken in twice as many of those after it: log₂ T rounds.
  torch::Tensor sum = x, reach = decay;
  for (int64_t span = 1; span < x.size(-1); span *= 2) {
    sum = sum + reach * later(sum, span);
    reach = reach * later(reach, span);
  }
  return sum;
}

torch::Tensor td0_return(const torch::Tensor& reward, const torch::Tensor& next_value,
                         const torch::Tensor& terminated, const Operand& discount) {
  check_same_shape("td0_return", {reward, next_value, terminated});
  return reward +
         factor(discount, next_value) * next_value.masked_fill(terminated.to(torch::kBool), 0);
}

torch::Tensor td_lambda_return(const Trajectory& steps, const Operand& gamma,
                               const Operand& lambda) {
  check_trajectory("td_lambda_return", steps);
  const torch::Tensor discount = factor(gamma, steps.value);
  const torch::Tensor trace = discount * factor(lambda, steps.value) * continues(steps);
  return reverse_scan(
      td0_return(steps.reward, steps.next_value, steps.terminated, discount - trace), trace);
}

Estimate generalized_advantage(const Trajectory& steps, const Operand& gamma,
                               const Operand& lambda) {
  check_trajectory("generalized_advantage", steps);
  if (gamma.number() && lambda.number() &&
      detail::can_fuse({}, {steps.reward, steps.value, steps.next_value}) &&
      detail::is_plain(steps.terminated, torch::kBool) &&
      detail::is_plain(steps.done, torch::kBool)) {
    using detail::elements;
    Estimate result{detail::host_empty(steps.value.sizes()),
                    detail::host_empty(steps.value.sizes())};
    kernels::generalized_advantage(
        {elements(steps.reward), elements(steps.value), elements(steps.next_value),
         elements<bool>(steps.terminated), elements<bool>(steps.done),
         static_cast<size_t>(steps.value.size(-1))},
        static_cast<float>(*gamma.number()), static_cast<float>(*lambda.number()),
        elements(result.advantage), elements(result.value_target));
    return result;
  }
  const torch::Tensor delta =
      td0_return(steps.reward, steps.next_value, steps.terminated, gamma) - steps.value;
  const torch::Tensor trace = factor(gamma, delta) * factor(lambda, delta) * continues(steps);
  const torch::Tensor advantage = reverse_scan(delta, trace);
  return {advantage, advantage + steps.value};
}

Estimate vtrace(const Trajectory& steps, const torch::Tensor& log_ratio, const Operand& gamma,
                double rho_limit, double c_limit) {
  check_trajectory("vtrace", steps);
  check_same_shape("vtrace", {steps.reward, log_ratio});
  const torch::Tensor ratio = log_ratio.exp(), rho = ratio.clamp_max(rho_limit),
                      open = continues(steps);
  const auto weighted_error = [&](const torch::Tensor& next_value) {
    return rho * (td0_return(steps.reward, next_value, steps.terminated, gamma) - steps.value);
  };
  const torch::Tensor trace = factor(gamma, ratio) * ratio.clamp_max(c_limit) * open;
  const torch::Tensor target = steps.value + reverse_scan(weighted_error(steps.next_value), trace);
  // At an episode's end the following target belongs to the next episode; V(s') stands in.
  return {weighted_error(torch::where(open, later(target, 1), steps.next_value)), target};
}

}  // namespace wick
