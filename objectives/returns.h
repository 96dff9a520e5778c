#pragma once
#include <wick/core/random.h>

// Returns and advantages, as pure functions. Tensors are [*B, time], all of one shape.
//
// Only `terminated` stops bootstrapping. `done`, which truncation also sets, stops a trace from
// running into the next episode. The last step bootstraps from its `next_value`.
namespace wick {

struct Trajectory {
  torch::Tensor reward, value, next_value;
  torch::Tensor terminated, done;  // bool
};

struct Estimate {
  torch::Tensor advantage, value_target;
};

/// out[t] = x[t] + decay[t] · out[t + 1], with out[T] = 0. It is differentiable.
torch::Tensor reverse_scan(const torch::Tensor& x, const torch::Tensor& decay);

/// r + discount · V(s'), without V(s') where terminated. Any shape.
torch::Tensor td0_return(const torch::Tensor& reward, const torch::Tensor& next_value,
                         const torch::Tensor& terminated, const Operand& discount);

/// Sutton and Barto 2018, eq. 12.18: G = r + γ ((1 - λ) V(s') + λ G'). λ = 1 gives TD(1).
torch::Tensor td_lambda_return(const Trajectory& steps, const Operand& gamma,
                               const Operand& lambda);

/// Schulman et al. 2016 (arXiv:1506.02438), eq. 16: A = δ + γ λ A', δ = r + γ V(s') - V(s).
Estimate generalized_advantage(const Trajectory& steps, const Operand& gamma,
                               const Operand& lambda);

/// Espeholt et al. 2018 (arXiv:1802.01561), eq. 1, for log_ratio = log π(a|s) - log μ(a|s).
Estimate vtrace(const Trajectory& steps, const torch::Tensor& log_ratio, const Operand& gamma,
                double rho_limit = 1, double c_limit = 1);

}  // namespace wick
