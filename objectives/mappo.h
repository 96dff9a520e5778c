#pragma once
#include <wick/objectives/estimators.h>
#include <wick/objectives/ppo.h>

namespace wick {

/// Yu et al. 2022 (arXiv:2103.01955): ClipPPOLoss on the steps of several agents. With a critic
/// that reads the "state" it is MAPPO, and with one that reads only the agent's observation, IPPO.
///
/// As in TorchRL, `normalize_advantage` standardises each agent's advantages by themselves. The
/// key "agent" says whose each step is, by its place in a group of `agents`. Without it, they all
/// count as one agent's.
class MAPPOLoss : public ClipPPOLoss {
 public:
  WICK_BUILT_IN

  MAPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic, int64_t agents,
            const ClipPPOOptions& options = {.normalize_advantage = true});

  TensorDict forward(const TensorDict& batch) override;
  Keys in_keys() const override;

 private:
  int64_t agents_;
  bool normalizes_;
  Key advantage_;
};

using IPPOLoss = MAPPOLoss;

/// GAE on the steps of several agents, each along its own trajectory. As in TorchRL, `average_gae`
/// standardises each agent's advantages by themselves.
class MultiAgentGAE final : public ValueEstimator {
 public:
  explicit MultiAgentGAE(std::shared_ptr<Critic> critic, const GAEOptions& options = {});

 private:
  Estimate estimate(const Trajectory& steps, const TensorDict& batch) const override;

  GAEOptions options_;
};

}  // namespace wick
