// Wick's command line, with one more environment and one more loss.
#include "munchausen.h"
#include "puck.h"

namespace {

wick::Agent munchausen_agent(const MunchausenOptions& options, wick::Context& context) {
  context.require_discrete_action();
  context.default_network({.activation = wick::Activation::kRelu});
  const wick::Spec& action = context.spec().action;
  const auto actor = wick::q_actor(context.network({.name = "value", .outputs = action.count()}),
                                   {.one_hot = action.kind() == wick::Spec::Kind::kOneHot});
  const auto loss = std::make_shared<MunchausenLoss>(actor, options);
  loss->compile();  // Runs it on Wick's kernels, as a built-in loss is; see docs/concepts/plans.md.
  return {.loss = loss, .policy = actor, .explorer = context.epsilon_greedy(actor)};
}

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_env<Puck, PuckOptions>("Puck", "bring a sliding puck to the origin; 5 actions");
  registry.add_loss<MunchausenOptions>(
      {"munchausen_dqn", "Munchausen DQN; discrete actions", wick::Loop::kOffPolicy},
      munchausen_agent);
  return wick::main(argc, argv, registry);
}
