#pragma once
#include <wick/core/module.h>
#include <wick/core/spec.h>

namespace wick::detail {

/// A continuous action spec, with its bounds as flat buffers of a module.
struct ActionBounds {
  /// Registers "low" and "high" in `owner`, beside its weights. `finite` refuses open bounds.
  ActionBounds(torch::nn::Module& owner, Spec action, bool finite);
  /// Throws unless `output` has `per_action` numbers for each of the action's.
  void check_output(const torch::Tensor& output, int64_t per_action) const;

  /// The nearest action that the environment can take: within the bounds, and whole where it must
  /// be.
  torch::Tensor project(const torch::Tensor& action) const;

  Spec spec;
  torch::Tensor low, high;
  torch::Tensor whole;   // Bools; undefined if no element is rounded.
  torch::Tensor locked;  // Likewise for low == high, and only with `finite`.
};

}  // namespace wick::detail
