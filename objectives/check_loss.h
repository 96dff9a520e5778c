#pragma once
#include <wick/objectives/loss_module.h>

namespace wick {

struct CheckLossOptions {
  double tolerance = 1e-3;  // A share of the norm of a parameter's gradient.
  int64_t directions = 3;   // Of finite differences, for each parameter. 0 turns them off.
  uint64_t seed = 0;
  /// Finite differences hold fixed what is detached, frozen or computed under NoGradGuard. If
  /// false, a term that has any gradient for a parameter must have all of it.
  bool allow_stop_gradients = true;
  bool allow_unregistered = false;
  bool allow_row_pairs = false;           // As in a contrastive loss.
  bool allow_learning_from_next = false;  // As in a model of the dynamics.
  std::vector<std::string> unused;        // Parameters or modules that need no gradient.
  Key next_key = "next";
  Keys target_keys = {"advantage", "value_target"};
};

/// Runs the loss on copies of a small batch, and throws one error that lists all of these faults:
///  - a gradient that disagrees with finite differences in float64, or is not finite;
///  - a trainable parameter that no term reaches;
///  - a gradient into a target network, a value of the next step, or one of the `target_keys`;
///  - a tensor that is not registered, and so stays behind on `to`;
///  - a `forward` that changes the batch or a coefficient, or does not repeat from saved state;
///  - broadcasting that pairs each row with every other, as of [B] against [B, 1];
///  - an override of `backward` that disagrees with `forward`.
///
/// The loss, its gradients, the batch and the random streams are left as they were.
void check_loss(LossModule& loss, const TensorDict& batch, const CheckLossOptions& options = {});

}  // namespace wick
