// W2 and W5 in RLtools. Adam's rate defaults to the workloads' 1e-3.
#include "rltools_common.h"

namespace peer {

namespace sac = rlt::rl::algorithms::sac;

struct SacSettings : sac::loop::core::DefaultParameters<Types, Index, Pendulum> {
  static constexpr Index STEP_LIMIT = kSteps;
  static constexpr Index N_WARMUP_STEPS = 100;
  static constexpr Index N_WARMUP_STEPS_CRITIC = N_WARMUP_STEPS;
  static constexpr Index N_WARMUP_STEPS_ACTOR = N_WARMUP_STEPS;
  static constexpr Index REPLAY_BUFFER_CAP = 10'000;
  static constexpr Index ACTOR_HIDDEN_DIM = kWidth;
  static constexpr Index CRITIC_HIDDEN_DIM = kWidth;

  struct SAC_PARAMETERS : sac::DefaultParameters<Types, Index, Pendulum::ACTION_DIM> {
    static constexpr Index ACTOR_BATCH_SIZE = kBatch;
    static constexpr Index CRITIC_BATCH_SIZE = kBatch;
    static constexpr float GAMMA = 0.99F;
    static constexpr float CRITIC_POLYAK = 1 - 0.005F;
    static constexpr float ALPHA = 0.5F;
  };
};

using SacConfig = sac::loop::core::Config<Types, Index, Rng, Pendulum, SacSettings>;

}  // namespace peer

int main(int argc, char** argv) { return peer::train_and_report<peer::SacConfig>(argc, argv); }
