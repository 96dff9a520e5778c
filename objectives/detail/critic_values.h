#pragma once
#include <wick/graph/detail/compiler.h>
#include <wick/modules/critic.h>

namespace wick::detail {

/// Runs a critic over rollouts, by a plan where it has one.
class CriticValues {
 public:
  explicit CriticValues(std::shared_ptr<Critic> critic);

  /// The values of the steps and of their `next` steps, each [*B]. Call it without gradients.
  std::pair<torch::Tensor, torch::Tensor> of(const TensorDict& steps, const TensorDict& next);

 private:
  std::shared_ptr<Critic> critic_;
  graph::CompilerPool plans_;
  std::mutex modes_mutex_;  // Held while the critic is in evaluation mode.
  bool takes_rows_singly_;  // A user's network might look along time, so it gets whole rollouts.
};

}  // namespace wick::detail
