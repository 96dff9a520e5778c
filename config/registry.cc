#include <wick/config/registry.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/spelling.h>
#include <wick/modules/detail/layer_types.h>
#include <wick/modules/scripted_policy.h>
#include <wick/replay/hindsight.h>

namespace wick {
namespace {

template <class Entry>
void add_entry(std::vector<Entry>& entries, Entry entry, const char* kind,
               std::vector<std::string>& yielding) {
  TORCH_CHECK_VALUE(!entry.name.empty(), "Every ", kind, " needs a name.");
  for (Entry& other : entries) {
    if (detail::lower_case(other.name) != detail::lower_case(entry.name)) continue;
    TORCH_CHECK_VALUE(std::erase(yielding, c10::str(kind, ' ', other.name)) > 0, "The ", kind,
                      " \"", other.name, "\" is already registered. Choose another name.");
    other = std::move(entry);
    return;
  }
  entries.push_back(std::move(entry));
}

}  // namespace

Registry::Registry() {
  detail::add_built_in_envs(*this);
  detail::add_built_in_networks(*this);
  for (const LayerType& layer : detail::built_in_layers()) {
    if (layer.build) add_as_network(layer);
  }
  detail::add_built_in_estimators(*this);
  detail::add_on_policy_losses(*this);
  detail::add_off_policy_losses(*this);
  detail::add_imitation_losses(*this);
  detail::add_team_losses(*this);
  detail::add_built_in_opponents(*this);
  detail::add_novelty_hook(*this);
  add_sampler<HindsightSampler, HindsightOptions>(
      "hindsight", "gives steps the goals that their episodes achieved");
}

void Registry::add_loss(LossInfo info, LossFactory build) {
  add_entry(losses_, {std::move(info), std::move(build)}, "loss", yielding_);
}

void Registry::add_env(std::string name, std::string summary,
                       std::function<EnvBatchFactory(const Config&)> read,
                       std::vector<OptionInfo> options) {
  add_entry(envs_, {std::move(name), std::move(summary), std::move(read), std::move(options)},
            "environment", yielding_);
}

void Registry::add_network(std::string name, std::string summary, NetworkFactory build,
                           std::vector<OptionInfo> options) {
  add_entry(networks_, {std::move(name), std::move(summary), std::move(build), std::move(options)},
            "network", yielding_);
}

void Registry::add_as_network(const LayerType& layer) {
  TORCH_CHECK_VALUE(layer.build, "A config cannot size the layer \"", layer.name,
                    "\". Give its options the members `in` and `out`, or call register_layer.");
  const auto build = [make = layer.build](const NetworkRequest& request) {
    const auto read = [&](const Fields& fields) {
      for (const Config& section : request.sections) section.read(fields);
    };
    request.sections.back().note_unused("output_gain",
                                        "on this layer, which draws its own weights");
    return make(request.layers.in, request.layers.out, read, request.rng);
  };
  add_network(layer.name, layer.summary, NetworkFactory(build), layer.options);
}

void Registry::add(EstimatorEntry entry) {
  add_entry(estimators_, std::move(entry), "estimator", yielding_);
}
void Registry::add(HookEntry entry) { add_entry(hooks_, std::move(entry), "hook", yielding_); }
void Registry::add(SamplerEntry entry) {
  add_entry(samplers_, std::move(entry), "sampler", yielding_);
}

void Registry::add_opponent(OpponentEntry entry) {
  add_entry(opponents_, std::move(entry), "opponent", yielding_);
}

void Registry::add_opponent(std::string name, std::string summary, Script script) {
  const auto build = [script = std::move(script)](const EnvSpec& agent) {
    return std::make_shared<ScriptedPolicy>(agent.action, script);
  };
  add_opponent({std::move(name), std::move(summary), build});
}

const Registry::LossEntry& Registry::loss(std::string_view name) const {
  const auto found = std::ranges::find(losses_, name, &LossEntry::name);
  TORCH_CHECK_VALUE(found != losses_.end(), "No loss is registered as \"", name,
                    "\". `wick list` shows the names.");
  return *found;
}

}  // namespace wick
