#include <wick/objectives/detail/built_in.h>

#include <wick/modules/detail/built_in.h>
#include <wick/modules/detail/exactly.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/ppo.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>

namespace wick::detail {

bool is_built_in_part(const torch::nn::Module& module) {
  return is_built_in_module(module) ||
         is_one_of<A2CLoss, ReinforceLoss, PPOLoss, ClipPPOLoss, KLPENPPOLoss, DQNLoss,
                   DistributionalDQNLoss, QuantileDQNLoss, SACLoss, DiscreteSACLoss, TD3Loss,
                   DDPGLoss, TD3BCLoss, IQLLoss>(module);
}

}  // namespace wick::detail
