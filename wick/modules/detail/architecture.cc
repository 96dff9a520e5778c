#include <wick/modules/detail/architecture.h>

#include <wick/modules/deterministic_actor.h>
#include <wick/modules/mlp.h>
#include <wick/modules/noisy_linear.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>

#include <nlohmann/json.hpp>

namespace wick::detail {
namespace {

using Json = nlohmann::json;

constexpr std::array kSpecKinds = {"bounded", "unbounded", "categorical", "one_hot",
                                   "multi_categorical"};
constexpr std::array kActivations = {"tanh", "relu", "elu", "silu", "gelu"};

/// The module as an M, if it is exactly that: a subclass may behave differently.
template <class M>
const M* exactly(const torch::nn::Module& module) {
  return typeid(module) == typeid(M) ? static_cast<const M*>(&module) : nullptr;
}

Json describe(const Keys& keys) {
  Json names = Json::array();
  for (const Key& key : keys) names.push_back(key.str());
  return names;
}

// JSON has no infinity; an open bound is written as null.
Json describe(const Spec& spec) {
  Json out = {{"kind", kSpecKinds.at(static_cast<size_t>(spec.kind()))},
              {"shape", spec.shape().vec()},
              {"dtype", std::string(c10::getDtypeNames(spec.dtype()).first)}};
  if (spec.is_discrete()) out["counts"] = spec.counts();
  if (spec.kind() == Spec::Kind::kBounded) out.update({{"low", spec.low()}, {"high", spec.high()}});
  return out;
}

Json describe(const torch::nn::Module& module) {
  if (const auto* mlp = exactly<MLP>(module)) {
    std::vector<int64_t> sizes = {mlp->in_features()};
    for (const auto& layer : mlp->layers()) sizes.push_back(layer->weight().size(0));
    return {{"type", "mlp"},
            {"sizes", sizes},
            {"activation", kActivations.at(static_cast<size_t>(mlp->activation()))},
            {"activate_last", mlp->activate_last()},
            {"noisy", !noisy_layers(*mlp).empty()}};
  }
  if (const auto* normalizer = exactly<Normalizer>(module)) {
    return {{"type", "normalizer"},
            {"features", normalizer->mean().numel()},
            {"clip", normalizer->clip()}};
  }
  if (exactly<DuelingHead>(module)) return {{"type", "dueling_head"}};
  if (const auto* keyed = exactly<Keyed>(module)) {
    return {{"type", "keyed"},
            {"in_keys", describe(keyed->in_keys())},
            {"out_keys", describe(keyed->out_keys())},
            {"module", describe(*keyed->module())}};
  }
  if (const auto* sequence = exactly<Sequence>(module)) {
    Json stages = Json::array();
    for (const auto& stage : sequence->stages()) stages.push_back(describe(*stage));
    return {{"type", "sequence"}, {"names", sequence->named_children().keys()}, {"stages", stages}};
  }
  return {{"type", "custom"}, {"name", module.name()}};
}

Json describe_head(const Policy& policy) {
  if (const auto* actor = exactly<CategoricalActor>(policy)) {
    return {{"type", "categorical"}, {"one_hot", actor->one_hot()}};
  }
  if (const auto* actor = exactly<NormalActor>(policy)) {
    return {{"type", "normal"}, {"action", describe(actor->bounds().spec)}};
  }
  if (const auto* actor = exactly<TanhNormalActor>(policy)) {
    return {{"type", "tanh_normal"},
            {"action", describe(actor->bounds().spec)},
            {"initial_std", actor->options().initial_std},
            {"min_std", actor->options().min_std}};
  }
  if (const auto* actor = exactly<DeterministicActor>(policy)) {
    return {{"type", "deterministic"}, {"action", describe(actor->bounds().spec)}};
  }
  if (const auto* actor = exactly<QValueActor>(policy))
    return {{"type", "q_value"}, {"one_hot", actor->one_hot()}};
  if (const auto* actor = exactly<DistributionalQValueActor>(policy)) {
    return {{"type", "distributional_q_value"},
            {"one_hot", actor->one_hot()},
            {"atoms", actor->options().atoms},
            {"v_min", actor->options().v_min},
            {"v_max", actor->options().v_max}};
  }
  if (const auto* actor = exactly<QuantileQValueActor>(policy)) {
    return {{"type", "quantile_q_value"},
            {"one_hot", actor->one_hot()},
            {"quantiles", actor->quantiles()}};
  }
  return {{"type", "custom"}, {"name", policy.name()}};
}

}  // namespace

std::string describe_specs(const EnvSpec& spec) {
  Json observation = Json::array();
  for (const auto& [key, leaf] : spec.observation) {
    observation.push_back(describe(leaf));
    observation.back()["key"] = key.str();
  }
  return Json{{"observation", observation},
              {"action", describe(spec.action)},
              {"max_episode_steps", spec.max_episode_steps}}
      .dump();
}

std::string describe_policy(const Policy& policy) {
  Json out = describe_head(policy);
  if (const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy)) {
    out["network"] = describe(*actor->network());
    out["keys"] = {{"action", actor->keys().action.str()},
                   {"log_prob", actor->keys().log_prob.str()},
                   {"mask", actor->keys().mask.str()}};
  }
  return out.dump();
}

}  // namespace wick::detail
