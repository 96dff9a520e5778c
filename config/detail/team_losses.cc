// From a config to an agent, for VDN and QMIX.
#include <wick/config/detail/built_in.h>
#include <wick/modules/q_mixer.h>
#include <wick/objectives/qmix.h>

namespace wick::detail {
namespace {

Agent mixing_agent(const DQNOptions& options, const std::optional<Network>& mixer,
                   Context& context) {
  Agent agent = context.team([](Context& own) -> Agent {
    const auto actor = q_actor(own.q_network(), for_action<QValueActorOptions>(own));
    return {.policy = actor, .explorer = own.q_explorer(actor)};
  });
  agent.loss = std::make_shared<QMixLoss>(std::dynamic_pointer_cast<GroupPolicy>(agent.policy),
                                          mixer, options);
  return agent;
}

}  // namespace

void add_team_losses(Registry& registry) {
  const auto info = [](const char* name, const char* summary) {
    return LossInfo{.name = name, .summary = summary, .loop = Loop::kOffPolicy, .for_teams = true};
  };
  registry.add_loss<DQNOptions>(
      info("vdn", "Q-learning for a team, whose value is a sum; discrete actions"),
      [](const DQNOptions& options, Context& context) {
        return mixing_agent(options, std::nullopt, context);
      });
  registry.add_loss<DQNOptions, QMixerOptions>(
      info("qmix", "the same with a mixer that sees the global state"),
      [](const DQNOptions& options, const QMixerOptions& mixer, Context& context) {
        const int64_t agents = context.group().team_size;
        return mixing_agent(
            options, std::make_shared<QMixer>(agents, context.read_state(), mixer, context.rng()),
            context);
      });
}

}  // namespace wick::detail
