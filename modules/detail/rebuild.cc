// From descriptions back to specs and policies.
#include <wick/modules/composite_actor.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/encoders.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>

#include <algorithm>

namespace wick::detail {
namespace {

void check_known_name(bool known, const Json& name) {
  TORCH_CHECK_VALUE(known, "it uses ", name.dump(),
                    ", which this Wick does not know. Use a newer one.");
}

template <class Enum, size_t kCount>
Enum saved_value(const SavedNames<Enum, kCount>& names, const Json& name) {
  const auto text = name.get<std::string>();
  const auto found =
      std::ranges::find_if(names, [&](const auto& each) { return text == each.name; });
  check_known_name(found != names.end(), name);
  return found->value;
}

Keys rebuild_keys(const Json& names) {
  const auto texts = names.get<std::vector<std::string>>();
  return {texts.begin(), texts.end()};
}

Spec rebuild_plain_spec(const Json& json) {
  const auto kind = saved_value(kSavedSpecKinds, json.at("kind"));
  const auto starts = json.value("starts", std::vector<int64_t>());
  if (kind == Spec::Kind::kCategorical)
    return Spec::categorical(json.at("counts").at(0), starts.empty() ? 0 : starts[0]);
  if (kind == Spec::Kind::kOneHot) return Spec::one_hot(json.at("counts").at(0));
  if (kind == Spec::Kind::kMultiCategorical)
    return Spec::multi_categorical(json.at("counts"), starts);
  const auto shape = json.at("shape").get<std::vector<int64_t>>();
  const auto& types = c10::getStringToDtypeMap();
  const auto type = types.find(json.at("dtype").get<std::string>());
  TORCH_CHECK_VALUE(type != types.end(), "it has a spec of the unknown type ",
                    json.at("dtype").dump(), ".");
  if (kind == Spec::Kind::kUnbounded) return Spec::unbounded(shape, type->second);
  const auto side = [&](const char* name, float open) {
    std::vector<float> bounds;
    for (const Json& bound : json.at(name))
      bounds.push_back(bound.is_null() ? open : bound.get<float>());
    return bounds;
  };
  return Spec::bounded(shape, side("low", -INFINITY), side("high", INFINITY), type->second);
}

Spec rebuild_spec(const Json& json) {
  if (!json.contains("parts")) {
    const Spec spec = rebuild_plain_spec(json);
    return json.contains("whole") ? spec.rounded(json.at("whole")) : spec;
  }
  std::vector<Spec::Part> parts;
  for (const Json& part : json.at("parts"))
    parts.push_back({part.at("name").get<std::string>(), rebuild_spec(part)});
  return Spec::composite(std::move(parts));
}

/// Builds modules with blank weights, no more of them than the file has numbers to fill.
class Rebuilder {
 public:
  explicit Rebuilder(int64_t numbers) : numbers_left_(static_cast<double>(numbers)) {}

  std::shared_ptr<Policy> policy(const Json& json) {
    refuse_custom(json);
    const auto type = json.at("type").get<std::string>();
    const Json& names = json.at("keys");
    const ActorKeys keys{.action = names.at("action").get<std::string>(),
                         .log_prob = names.at("log_prob").get<std::string>(),
                         .mask = names.at("mask").get<std::string>()};
    const auto network = stage(json.at("network"));
    if (json.contains("action")) {
      const Spec action = rebuild_spec(json.at("action"));
      if (!action.is_discrete()) spend(action.numel());
      const Units units = json.contains("units") ? Units::kStandard : Units::kEnvironment;
      if (type == "composite") return composite_actor(network, action, {.keys = keys});
      if (type == "multi_categorical")
        return multi_categorical_actor(network, action, {.keys = keys});
      if (type == "normal") return normal_actor(network, action, {.keys = keys, .units = units});
      if (type == "deterministic") return deterministic_actor(network, action, {.keys = keys});
      if (type == "tanh_normal")
        return tanh_normal_actor(network, action,
                                 {json.at("initial_std"), json.at("min_std"), keys});
    } else {
      const bool one_hot = json.at("one_hot");
      const int64_t start = json.value("start", int64_t{0});
      if (type == "categorical") return categorical_actor(network, {one_hot, keys, start});
      if (type == "q_value") return q_actor(network, {one_hot, keys, start});
      if (type == "quantile_q_value")
        return quantile_q_actor(network, {json.at("quantiles"), one_hot, keys, start});
      if (type == "distributional_q_value") {
        return distributional_q_actor(network, {spend(json.at("atoms")), json.at("v_min"),
                                                json.at("v_max"), one_hot, keys, start});
      }
    }
    TORCH_CHECK_VALUE(false, "it holds a \"", type,
                      "\" policy, which this Wick does not know. Use a newer one.");
  }

 private:
  static void refuse_custom(const Json& json) {
    TORCH_CHECK_VALUE(
        json.at("type") != "custom", "it has a ", json.at("name").get<std::string>(),
        " in it, which is not built in. Build the policy in code, and call load_weights.");
  }

  int64_t spend(int64_t count, int64_t times = 1) {
    numbers_left_ -= static_cast<double>(count) * static_cast<double>(times);
    TORCH_CHECK_VALUE(count > 0 && times > 0 && numbers_left_ >= 0,
                      "its architecture needs more weights than it has.");
    return count;
  }

  std::shared_ptr<MLP> layers(const Json& json) {
    const auto sizes = json.at("sizes").get<std::vector<int64_t>>();
    TORCH_CHECK_VALUE(sizes.size() >= 2, "it has an MLP without layers.");
    for (size_t i = 1; i < sizes.size(); ++i) spend(sizes[i - 1], sizes[i]);
    return mlp({.in = sizes.front(),
                .out = sizes.back(),
                .hidden = {sizes.begin() + 1, sizes.end() - 1},
                .activation = saved_value(kSavedActivations, json.at("activation")),
                .activate_last = json.at("activate_last"),
                .noisy_sigma = json.at("noisy").get<bool>() ? 1.0 : 0.0},
               rng_);
  }

  std::shared_ptr<ConvNet> convolutions(const Json& json) {
    const ConvNetOptions options{json.at("shape"),
                                 json.at("channels_last"),
                                 json.at("channels"),
                                 json.at("kernels"),
                                 json.at("strides"),
                                 json.at("features"),
                                 saved_value(kSavedActivations, json.at("activation"))};
    spend(static_cast<int64_t>(std::min(ConvNet::count_weights(options), 1e18)));
    return conv_net(options, rng_);
  }

  std::shared_ptr<Recurrent> core(const Json& json) {
    const auto key = [&](const char* name) { return json.at("keys").at(name).get<std::string>(); };
    const RecurrentKeys keys{.input = key("input"),
                             .output = key("output"),
                             .state = key("state"),
                             .is_init = key("is_init"),
                             .continues = key("continues")};
    const int64_t size = json.at("size");
    return recurrent({saved_value(kSavedCells, json.at("cell")), spend(json.at("in"), size),
                      spend(size, size), keys},
                     rng_);
  }

  std::shared_ptr<TensorDictModule> stage(const Json& json) {
    refuse_custom(json);
    if (json.at("type") == "recurrent") return core(json);
    if (json.at("type") == "sequence") {
      Sequence::Stages stages;
      for (const Json& each : json.at("stages")) stages.push_back(stage(each));
      return std::make_shared<Sequence>(std::move(stages),
                                        json.at("names").get<std::vector<std::string>>());
    }
    const Keys in = rebuild_keys(json.at("in_keys")), out = rebuild_keys(json.at("out_keys"));
    const Json& module = json.at("module");
    refuse_custom(module);
    const Json& type = module.at("type");
    if (type == "mlp") return keyed(layers(module), in, out);
    if (type == "conv") return keyed(convolutions(module), in, out);
    if (type == "flatten")
      return keyed(std::make_shared<Flatten>(rebuild_spec(module.at("spec"))), in, out);
    if (type == "join") return keyed(std::make_shared<Join>(), in, out);
    if (type == "normalizer")
      return keyed(std::make_shared<Normalizer>(spend(module.at("features")), module.at("clip")),
                   in, out);
    check_known_name(type == "dueling_head", type);
    return keyed(std::make_shared<DuelingHead>(), in, out);
  }

  double numbers_left_;
  Rng rng_;
};

}  // namespace

EnvSpec rebuild_specs(const std::string& description) {
  return from_description(description, [](const Json& json) {
    EnvSpec spec{{}, rebuild_spec(json.at("action")), json.at("max_episode_steps")};
    for (const Json& leaf : json.at("observation"))
      spec.observation.set(leaf.at("key").get<std::string>(), rebuild_spec(leaf));
    return spec;
  });
}

std::shared_ptr<Policy> rebuild_policy(const std::string& description, int64_t numbers) {
  return from_description(description,
                          [&](const Json& json) { return Rebuilder(numbers).policy(json); });
}

}  // namespace wick::detail
