#include <wick/modules/detail/built_in_policies.h>

#include <wick/modules/composite_actor.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/group_policy.h>
#include <wick/modules/q_actors.h>

namespace wick::detail {
namespace {

/// `save(actor, saved)` adds to what every actor has. `load(saved, network, keys)` gets that back.
template <class A, class Save, class Load>
LayerType actor_type(const char* name, Save save, Load load) {
  const auto save_all = [save](const A& actor, Description& saved) {
    save_network_and_keys(actor, saved);
    save(actor, saved);
  };
  const auto load_all = [load](const Description& saved) {
    const ActorKeys keys{.action = saved.text("keys.action"),
                         .log_prob = saved.text("keys.log_prob"),
                         .mask = saved.text("keys.mask")};
    return load(saved, saved.layer("network"), keys);
  };
  return layer_type<A>(name, save_all, load_all);
}

template <class A>
void save_choice(const A& actor, Description& saved) {
  saved.set("one_hot", actor.one_hot());
  if (actor.start() != 0) saved.set("start", actor.start());
}

template <class Options>
Options load_choice(const Description& saved, const ActorKeys& keys) {
  return {.one_hot = saved.flag("one_hot"),
          .keys = keys,
          .start = saved.has("start") ? saved.integer("start") : 0};
}

/// An actor keeps the bounds of a continuous action among its weights.
Spec load_action(const Description& saved) {
  Spec action = saved.spec("action");
  if (!action.is_discrete()) saved.claim_weights(action.numel());
  return action;
}

LayerType categorical_type() {
  return actor_type<CategoricalActor>(
      "categorical", save_choice<CategoricalActor>,
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return categorical_actor(network, load_choice<CategoricalActorOptions>(saved, keys));
      });
}

LayerType multi_categorical_type() {
  return actor_type<MultiCategoricalActor>(
      "multi_categorical",
      [](const auto& actor, Description& saved) { saved.set("action", actor.spec()); },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return multi_categorical_actor(network, load_action(saved), {.keys = keys});
      });
}

LayerType composite_type() {
  return actor_type<CompositeActor>(
      "composite", [](const auto& actor, Description& saved) { saved.set("action", actor.spec()); },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return composite_actor(network, load_action(saved), {.keys = keys});
      });
}

LayerType normal_type() {
  return actor_type<NormalActor>(
      "normal",
      [](const auto& actor, Description& saved) {
        saved.set("action", actor.bounds().spec);
        if (actor.head().standard) saved.set("units", "standard");
      },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        const Units units = saved.has("units") ? Units::kStandard : Units::kEnvironment;
        return normal_actor(network, load_action(saved), {.keys = keys, .units = units});
      });
}

LayerType tanh_normal_type() {
  return actor_type<TanhNormalActor>(
      "tanh_normal",
      [](const auto& actor, Description& saved) {
        saved.set("action", actor.bounds().spec);
        saved.set("initial_std", actor.options().initial_std);
        saved.set("min_std", actor.options().min_std);
      },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return tanh_normal_actor(network, load_action(saved),
                                 {saved.number("initial_std"), saved.number("min_std"), keys});
      });
}

LayerType deterministic_type() {
  return actor_type<DeterministicActor>(
      "deterministic",
      [](const auto& actor, Description& saved) { saved.set("action", actor.bounds().spec); },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return deterministic_actor(network, load_action(saved), {.keys = keys});
      });
}

LayerType q_value_type() {
  return actor_type<QValueActor>(
      "q_value", save_choice<QValueActor>,
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        return q_actor(network, load_choice<QValueActorOptions>(saved, keys));
      });
}

LayerType distributional_q_value_type() {
  return actor_type<DistributionalQValueActor>(
      "distributional_q_value",
      [](const auto& actor, Description& saved) {
        save_choice(actor, saved);
        saved.set_fields(DistributionalQValueActorOptions(actor.options()).fields());
      },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        auto options = load_choice<DistributionalQValueActorOptions>(saved, keys);
        saved.read_fields(options.fields());
        saved.claim_weights(options.atoms);
        return distributional_q_actor(network, options);
      });
}

LayerType quantile_q_value_type() {
  return actor_type<QuantileQValueActor>(
      "quantile_q_value",
      [](const auto& actor, Description& saved) {
        save_choice(actor, saved);
        saved.set("quantiles", actor.quantiles());
      },
      [](const Description& saved, const Network& network, const ActorKeys& keys) {
        auto options = load_choice<QuantileQValueActorOptions>(saved, keys);
        options.quantiles = saved.integer("quantiles");
        return quantile_q_actor(network, options);
      });
}

template <class P>
void save_parts(const std::vector<std::shared_ptr<P>>& parts, Description& saved) {
  saved.set("size", static_cast<int64_t>(parts.size()));
  for (size_t i = 0; i < parts.size(); ++i) saved.set_layer(c10::str("member", i), *parts[i]);
}

template <class P>
std::vector<std::shared_ptr<P>> load_parts(const Description& saved) {
  std::vector<std::shared_ptr<P>> parts;
  while (std::ssize(parts) < saved.integer("size"))
    parts.push_back(
        std::dynamic_pointer_cast<P>(saved.layer(c10::str("member", parts.size())).module()));
  return parts;
}

LayerType group_type() {
  return layer_type<GroupPolicy>(
      "group",
      [](const GroupPolicy& group, Description& saved) {
        saved.set("group", group.group());
        saved.set("count", group.count());
        save_parts(group.policies(), saved);
      },
      [](const Description& saved) {
        return std::make_shared<GroupPolicy>(saved.text("group"), saved.integer("count"),
                                             load_parts<Policy>(saved));
      });
}

LayerType lineup_type() {
  return layer_type<Lineup>(
      "lineup",
      [](const Lineup& lineup, Description& saved) {
        save_parts(lineup.groups(), saved);
        if (!lineup.state_parts().empty()) saved.set("state_parts", lineup.state_parts());
      },
      [](const Description& saved) {
        return std::make_shared<Lineup>(
            load_parts<GroupPolicy>(saved),
            saved.has("state_parts") ? saved.keys("state_parts") : Keys());
      });
}

}  // namespace

void save_network_and_keys(const NetworkPolicy& actor, Description& saved) {
  saved.set_layer("network", *actor.network());
  saved.set("keys.action", actor.keys().action.str());
  saved.set("keys.log_prob", actor.keys().log_prob.str());
  saved.set("keys.mask", actor.mask_key().str());
}

std::vector<LayerType> built_in_policies() {
  return {categorical_type(),
          multi_categorical_type(),
          composite_type(),
          normal_type(),
          tanh_normal_type(),
          deterministic_type(),
          q_value_type(),
          distributional_q_value_type(),
          quantile_q_value_type(),
          group_type(),
          lineup_type()};
}

}  // namespace wick::detail
