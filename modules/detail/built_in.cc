#include <wick/modules/detail/built_in.h>

#include <wick/modules/composite_actor.h>
#include <wick/modules/critic.h>
#include <wick/modules/detail/exactly.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/encoders.h>
#include <wick/modules/exploration.h>
#include <wick/modules/noisy_linear.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>
#include <wick/modules/recurrent.h>

namespace wick::detail {

bool is_built_in_module(const torch::nn::Module& module) {
  return is_one_of<Module, Keyed, Sequence, Linear, NoisyLinear, MLP, Normalizer, StandardAction,
                   Flatten, Join, ConvNet, Recurrent, DuelingHead, Critic>(module) ||
         is_one_of<CategoricalActor, MultiCategoricalActor, NormalActor, TanhNormalActor,
                   CompositeActor, DeterministicActor, QValueActor, DistributionalQValueActor,
                   QuantileQValueActor>(module) ||
         is_one_of<EpsilonGreedy, GaussianNoise, OrnsteinUhlenbeckNoise, NoisyExploration,
                   RandomPolicy>(module);
}

}  // namespace wick::detail
