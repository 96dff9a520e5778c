// Wick's command line, with a loss, a sampler, a layer and a hook of your own.
#include "adaptive_lr.h"
#include "gated_layer.h"
#include "lcb_sac.h"
#include "recent_sampler.h"

namespace {

wick::Agent lcb_sac_agent(const LcbSacOptions& options, wick::EnsembleSize size,
                          wick::Context& context) {
  context.default_network({.activation = wick::Activation::kRelu});
  const auto actor = context.squashed_actor();
  const wick::Critics critics = context.q_critics(size.num_qvalue_nets);
  return {.loss = std::make_shared<LcbSacLoss>(actor, critics, context.spec().action, options),
          .policy = actor};
}

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_loss<LcbSacOptions, wick::EnsembleSize>(
      {"lcb_sac", "SAC with a lower confidence bound", wick::Loop::kOffPolicy}, lcb_sac_agent);
  registry.add_sampler<RecentSampler, RecentOptions>("recent", "favours recent steps");
  registry.add_layer<Gated>("gated", "a gated linear unit");
  registry.add_hook<AdaptiveLr, AdaptiveLrOptions>("adaptive_lr", "steers the rate by the KL");
  return wick::main(argc, argv, registry);
}
