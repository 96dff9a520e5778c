// hooks.rnd.
#include <wick/config/detail/built_in.h>
#include <wick/objectives/bc.h>
#include <wick/trainers/reward_hooks.h>

namespace wick::detail {
namespace {

struct NoveltyKeys {
  NoveltyOptions bonus;
  MLPOptions layers = {
      .out = 16, .hidden = {64}, .activation = Activation::kRelu, .init = Init::kOrthogonal};
  Keys inputs;

  Fields fields() {
    return bonus.fields() +
           Fields{
               {"hidden", layers.hidden, kPositive, "The hidden layers of its two networks."},
               {"features", layers.out, kPositive, "Their outputs."},
               Field("inputs", inputs, "The observations whose novelty counts.").by_default("all")};
  }
};

CompositeSpec novelty_inputs(const Config& section, const Keys& names, const CompositeSpec& all) {
  CompositeSpec chosen;
  for (const Key& name : names) {
    const Key key = all.find(name) ? name : Key("observation") / name;
    if (!all.find(key))
      section.fail("inputs",
                   c10::str("there is no observation \"", name, "\", only ", all.keys(), "."));
    chosen.set(key, all.at(key));
  }
  for (const auto& [key, spec] : all) {
    if (names.empty() && key != "action_mask") chosen.set(key, spec);
  }
  return chosen;
}

std::shared_ptr<Hook> novelty_hook(const Config& section, const Agent& agent, Context& context) {
  if (dynamic_cast<const BCLoss*>(agent.loss.get()))
    section.fail("", "this loss reads no reward, so a bonus cannot reach it. Remove the hook.");
  NoveltyKeys keys;
  context.read(section, keys.fields());
  const CompositeSpec inputs = novelty_inputs(section, keys.inputs, context.spec().observation);
  keys.layers.in = RNDLoss::features(inputs);
  keys.bonus.model.seed = context.rng().bits();
  const auto predictor = mlp(keys.layers, context.rng());
  const auto loss = std::make_shared<RNDLoss>(predictor, mlp(keys.layers, context.rng()), inputs);
  return std::make_shared<NoveltyBonus>(loss, keys.bonus);
}

}  // namespace

void add_novelty_hook(Registry& registry) {
  registry.add_hook({"rnd", "a bonus for novel observations, by random network distillation",
                     novelty_hook, describe_options<NoveltyKeys>()});
}

}  // namespace wick::detail
