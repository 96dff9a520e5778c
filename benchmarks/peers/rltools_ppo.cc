// W1 in RLtools. Its critic weight is fixed at the workload's 0.5, and Adam's rate defaults to
// 1e-3.
#include "rltools_common.h"

namespace peer {

namespace ppo = rlt::rl::algorithms::ppo;

struct PpoSettings : ppo::loop::core::DefaultParameters<Types, Index, Pendulum> {
  static constexpr Index N_ENVIRONMENTS = 4;
  static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = 1024;
  static constexpr Index DATASET_SIZE = N_ENVIRONMENTS * ON_POLICY_RUNNER_STEPS_PER_ENV;
  static constexpr Index STEP_LIMIT = kSteps / DATASET_SIZE;
  static constexpr Index EPISODE_STEP_LIMIT = Pendulum::EPISODE_STEP_LIMIT;
  static constexpr Index BATCH_SIZE = kBatch;
  static constexpr Index ACTOR_HIDDEN_DIM = kWidth;
  static constexpr Index CRITIC_HIDDEN_DIM = kWidth;
  // The statistics come from one extra rollout at the start, and then stay fixed.
  static constexpr bool NORMALIZE_OBSERVATIONS = true;

  struct PPO_PARAMETERS : ppo::DefaultParameters<Types, Index, kBatch> {
    static constexpr Index N_EPOCHS = 2;
    static constexpr float GAMMA = 0.9F;
    static constexpr float LAMBDA = 0.95F;
    static constexpr float EPSILON_CLIP = 0.2F;
    static constexpr float ACTION_ENTROPY_COEFFICIENT = 0;
    static constexpr bool NORMALIZE_ADVANTAGE = true;
    // RLtools' actions are torques over 2, so this is the workload's deviation of 4.
    static constexpr float INITIAL_ACTION_STD = 2;
  };
};

using PpoConfig = ppo::loop::core::Config<Types, Index, Rng, Pendulum, PpoSettings>;

}  // namespace peer

int main(int argc, char** argv) { return peer::train_and_report<peer::PpoConfig>(argc, argv); }
