#include <wick/config/detail/network_builder.h>
#include <wick/modules/recurrent.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/core/checks.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/q_actors.h>
#include <wick/modules/renorm_mlp.h>
#include <wick/modules/residual_mlp.h>

namespace wick::detail {
namespace {

void read_layers(const Config& section, MLPOptions& options, const Fields& fields) {
  section.read(fields);
  if (options.hidden.size() > 256) section.fail("hidden", "a network can have at most 256 layers.");
}

void read_layers(const Config& section, MLPOptions& options) {
  read_layers(section, options, options.fields());
}

MLPOptions read_all_layers(const NetworkRequest& request) {
  MLPOptions options = request.layers;
  for (const Config& section : request.sections) read_layers(section, options);
  return options;
}

/// For a ResidualMLP or a RenormMLP.
template <class Net>
void add_dense_network(Registry& registry, const char* name, const char* summary) {
  using Options = Net::Options;
  const auto build = [name](Options options, const NetworkRequest& request) -> Network {
    if (request.layers.noisy_sigma > 0) {
      request.sections.front().fail("noisy_sigma",
                                    c10::str("needs the network \"mlp\", found \"", name, "\"."));
    }
    options.in = request.layers.in;
    options.out = request.layers.out;
    options.init = request.layers.init;
    options.output_gain = request.layers.output_gain;
    return report_errors_at(request.sections.front(), "",
                            [&] { return std::make_shared<Net>(options, request.rng); });
  };
  registry.add_network<Options>(name, summary, build);
}

/// The part, if it is a trunk or an encoder of fully connected layers; otherwise null.
const MLP* as_hidden_layers(const Module& part) {
  const auto* layers = dynamic_cast<const MLP*>(&part);
  return layers && layers->activate_last() ? layers : nullptr;
}

std::shared_ptr<MLP> checked_mlp(const std::vector<Config>& sections, const MLPOptions& options,
                                 Rng& rng) {
  return report_errors_at(sections.back().has("hidden") ? sections.back() : sections.front(),
                          "hidden", [&] { return mlp(options, rng); });
}

}  // namespace

void add_built_in_networks(Registry& registry) {
  registry.add_network(
      "mlp", "fully connected layers",
      [](const NetworkRequest& request) -> Network {
        return checked_mlp(request.sections, read_all_layers(request), request.rng);
      },
      describe_options<MLPOptions>());
  add_dense_network<ResidualMLP>(registry, "simba", "residual blocks with layer norms");
  add_dense_network<RenormMLP>(registry, "renorm_mlp",
                               "fully connected layers, each after batch renormalisation");
}

NetworkBuilder::NetworkBuilder(Config root, const Registry& registry, EnvSpec spec, uint64_t seed)
    : root_(std::move(root)),
      registry_(registry),
      spec_(std::move(spec)),
      rng_(seed, "weights"),
      encoders_(root_, registry, spec_.observation) {}

void NetworkBuilder::set_defaults(const MLPOptions& options, const std::string& name) {
  const auto& kinds = registry_.networks();
  default_kind_ = std::ranges::find(kinds, name, &Registry::NetworkEntry::name) - kinds.begin();
  TORCH_CHECK_VALUE(default_kind_ < kinds.size(), "There is no network \"", name, "\".");
  defaults_ = options;
  default_activation_ = options.activation;
}

const Registry::NetworkEntry& NetworkBuilder::kind_of(const Config& own) const {
  const auto& kinds = registry_.networks();
  return pick_named(own, kinds, &pick_named(section(), kinds, default_kind_) - kinds.data());
}

void NetworkBuilder::require_mlp(const Config& own, const std::string& key) const {
  const std::string& name = kind_of(own).name;
  if (name != "mlp")
    section().fail(key, "works only with the network \"mlp\", found \"" + name + "\".");
}

void NetworkBuilder::add_state(const Spec& state) {
  if (!state_encoders_) state_encoders_.emplace(encoders_.with(root_, "state", state));
}

FeatureExtractor NetworkBuilder::encoded(const Config* role, bool reads_state) {
  const EncoderRecipe& encoders = reads_state ? *state_encoders_ : encoders_;
  MLPOptions options = defaults_;
  if (kind_of(section()).name == "mlp") read_layers(section(), options);
  if (role && kind_of(*role).name == "mlp") read_some(*role, options, {"norm", "dropout"});
  if (!role || !has_own_inputs(*role)) return encoders.encode(options, rng_);
  RoleKeys keys;
  read_some(*role, keys, {"inputs"});
  return encoders.narrowed(*role, keys.inputs).encode(options, rng_);
}

bool NetworkBuilder::has_own_inputs(const Config& role) const {
  // The key is a network's own if that lists it, or may read it as something other than a list.
  const std::vector<OptionInfo>& options = kind_of(role).options;
  return role.has("inputs") && std::ranges::count(options, "inputs", &OptionInfo::name) == 0 &&
         (!options.empty() || role.has_list("inputs"));
}

void NetworkBuilder::add_trunk(FeatureExtractor& extractor, const std::vector<Config>& sections,
                               MLPOptions options) {
  options.in = extractor.features;
  options.out = options.hidden.back();
  options.hidden.pop_back();
  options.activate_last = true;
  options.output_gain = options.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1;
  options.noisy_sigma = 0;
  extractor.add("trunk", keyed(checked_mlp(sections, options, rng_), {extractor.key}, {"hidden"}),
                options.out);
}

RecurrentLayerKeys NetworkBuilder::shared_recurrent_keys() const {
  using Kind = RecurrentLayerKeys::Kind;
  const bool given = section().has_value("recurrent");
  const Config own = given ? section().section("recurrent") : section().overrides("recurrent");
  RecurrentLayerKeys keys{.name = given ? Kind::kGRU : Kind::kNone};
  read_some(own, keys, {"name"});
  read_some(keys.name != Kind::kNone ? own : section().overrides("recurrent"), keys, {"size"});
  if (keys.name == Kind::kNone) own.note_unused("size", "without a recurrent layer");
  return keys;
}

std::optional<RecurrentLayerKeys> NetworkBuilder::own_recurrent_keys(const Config& role) const {
  using Kind = RecurrentLayerKeys::Kind;
  // The key is a network's own if that lists it, or does not say what its keys are.
  const std::vector<OptionInfo>& options = kind_of(role).options;
  const auto has_that_name = [](const OptionInfo& option) {
    return Key(option.name).levels()[0] == "recurrent";
  };
  if (!role.has_value("recurrent") || options.empty() ||
      std::ranges::any_of(options, has_that_name))
    return std::nullopt;

  RecurrentLayerKeys keys = shared_recurrent_keys();
  const bool is_shared = keys.name != Kind::kNone;
  if (!is_shared) keys.name = Kind::kGRU;
  const Config own = role.section("recurrent");
  if (own.unread_keys().empty()) role.keep("recurrent");
  own.read(keys.fields());
  if (keys.name == Kind::kNone) own.note_unused("size", "without a recurrent layer");
  if (keys.name == Kind::kNone && is_shared && has_trunk_) {
    own.fail("name",
             "cannot take away the memory in a shared trunk. Move network.recurrent to the "
             "network that needs it.");
  }
  return keys;
}

void NetworkBuilder::add_recurrent(FeatureExtractor& extractor, const RecurrentLayerKeys& keys,
                                   const Config& parent, const std::string& role) {
  using Kind = RecurrentLayerKeys::Kind;
  if (keys.name == Kind::kNone) return;
  RecurrentOptions options{.cell = keys.name == Kind::kGRU ? Cell::kGRU : Cell::kLSTM,
                           .in = extractor.features,
                           .size = keys.size,
                           .keys = {.input = extractor.key}};
  if (!memories_.empty())
    options.keys.state = Key::literal(c10::str(role, "_state", memories_.size()));
  const bool is_second = std::ranges::count(extractor.names, "recurrent") > 0;
  extractor.add(
      is_second ? "own_recurrent" : "recurrent",
      report_errors_at(parent.overrides("recurrent"), "", [&] { return recurrent(options, rng_); }),
      keys.size);
  memories_.push_back(std::make_shared<Sequence>(extractor.stages, extractor.names));
}

void NetworkBuilder::share_trunk() {
  may_share_ = true;
  NetworkKeys keys;
  read_some(section(), keys, {"shared_trunk"});
  has_trunk_ = keys.shared_trunk;
  if (!has_trunk_) return;
  require_mlp(section(), "shared_trunk");
  FeatureExtractor extractor = encoded();
  read_layers(section(), defaults_);
  if (!defaults_.hidden.empty()) add_trunk(extractor, {section()}, defaults_);
  if (std::ranges::all_of(extractor.stages,
                          [](const auto& stage) { return stage->parameters().empty(); }))
    section().fail("shared_trunk", "a trunk needs at least one hidden layer.");
  defaults_.hidden.clear();
  add_recurrent(extractor, shared_recurrent_keys(), section(), "trunk");
  shared_ = std::move(extractor);
}

FeatureExtractor NetworkBuilder::extractor_for(const Role& role) {
  const Config own = section().overrides(role.name);
  if (role.stands_alone) return encoded(&own, role.reads_state);
  if (role.reads_state && has_trunk_)
    section().fail("shared_trunk",
                   "cannot apply, because only the " + role.name + " reads the state. Remove it.");
  const bool has_inputs = has_own_inputs(own) || role.reads_state;
  if (has_inputs && has_trunk_)
    own.fail("inputs", "cannot apply to a shared trunk. Remove this, or network.shared_trunk.");
  if (const auto keys = own_recurrent_keys(own)) {
    FeatureExtractor extractor = has_trunk_ ? *shared_ : encoded(&own, role.reads_state);
    add_recurrent(extractor, *keys, own, role.name);
    return extractor;
  }
  if (shared_ && !has_inputs) return *shared_;
  const bool will_be_shared = may_share_ && !has_inputs && section().has_value("recurrent") &&
                              shared_recurrent_keys().name != RecurrentLayerKeys::Kind::kNone;
  FeatureExtractor extractor = encoded(will_be_shared ? nullptr : &own, role.reads_state);
  add_recurrent(extractor, shared_recurrent_keys(), section(), role.name);
  if (will_be_shared) shared_ = extractor;
  return extractor;
}

void NetworkBuilder::note_idle_layers(const Role& role, const NetworkRequest& request,
                                      const torch::nn::Module& whole) const {
  const Config own = request.sections.back();
  if (kind_of(own).name != "mlp") return;
  const MLPOptions options = read_all_layers(request);
  if (!options.hidden.empty()) return;
  const auto note_unless = [&](const char* key,
                               const std::function<bool(const Module&)>& takes_it) {
    const bool is_own = own.has_value(key);
    if ((is_own && shared_) || find_modules(whole, takes_it).empty())
      (is_own ? own : section())
          .note_unused(key, "on \"" + role.name + "\", which has no hidden layer");
  };
  if (options.norm != Norm::kNone)
    note_unless("norm", [](const Module& part) {
      return dynamic_cast<const NormLayer*>(&part) != nullptr;
    });
  if (options.dropout > 0) {
    note_unless("dropout", [](const Module& part) {
      const MLP* layers = as_hidden_layers(part);
      return layers && layers->dropout() > 0;
    });
  }
  if (options.activation != default_activation_) {
    note_unless("activation", [&](const Module& part) {
      const MLP* layers = as_hidden_layers(part);
      return layers && layers->activation() == options.activation;
    });
  }
}

NetworkRequest NetworkBuilder::request_for(const Role& role, const Config& own,
                                           const FeatureExtractor& extractor) {
  NetworkRequest request{defaults_, rng_, {section(), own}};
  // The section's options are not for this network if a trunk has taken them, or for another kind.
  if (has_trunk_ || &kind_of(own) != &kind_of(section())) request.sections = {own};
  if (role.stands_alone) {
    request.layers = {.activation = Activation::kRelu};
    request.sections = {own};
  }
  request.layers.in = extractor.features + (role.reads_action ? spec_.action.numel() : 0);
  request.layers.out = role.outputs;

  request.layers.noisy_sigma = role.noisy_sigma;
  RoleKeys keys{.output_gain = role.output_gain};
  if (!own.has("inputs")) read_some(own, keys, {"inputs"});  // So that a slip for it is noticed.
  read_some(own, keys, {"output_gain"});
  request.layers.output_gain = keys.output_gain;
  return request;
}

std::shared_ptr<TensorDictModule> NetworkBuilder::network(const Role& role) {
  const Config own = section().overrides(role.name);
  const Registry::NetworkEntry& kind =
      role.stands_alone ? pick_named(own, registry_.networks(), 0) : kind_of(own);
  FeatureExtractor extractor = extractor_for(role);
  const bool standard = role.reads_action && units_of(root_) == Units::kStandard &&
                        StandardAction::changes(spec_.action);
  Keys inputs = {extractor.key};
  if (role.reads_action) inputs.emplace_back(standard ? "standard_action" : "action");
  const NetworkRequest request = request_for(role, own, extractor);
  const auto head = kind.build(request).reading(inputs);
  if (standard && std::ranges::count(head->in_keys(), inputs.back()) > 0)
    extractor.add(
        "units", keyed(std::make_shared<StandardAction>(spec_.action), {"action"}, {inputs.back()}),
        0);
  auto whole = extractor.before(head);
  whole->to(default_device());  // LibTorch's own layers start on the CPU.
  count_weights(*whole);
  if (role.stands_alone) return whole;
  note_idle_layers(role, request, *whole);
  built_.push_back({role, whole});
  return whole;
}

void NetworkBuilder::count_weights(const torch::nn::Module& network) {
  std::ranges::copy(network.parameters(), std::back_inserter(weights_));
  weights_ = unique_tensors(weights_);
  double total = 0;
  for (const torch::Tensor& weight : weights_) total += static_cast<double>(weight.numel());
  report_errors_at(section(), "", [&] { check_weights_fit(total, "hidden"); });
}

std::shared_ptr<TensorDictModule> NetworkBuilder::dueling_network(const Role& role, int64_t atoms) {
  const Config own = section().overrides(role.name);
  require_mlp(own, "dueling");
  FeatureExtractor extractor = extractor_for(role);
  const NetworkRequest request = request_for(role, own, extractor);
  MLPOptions stream = read_all_layers(request);
  if (stream.hidden.size() > 1) {
    MLPOptions trunk = stream;
    trunk.hidden.pop_back();
    add_trunk(extractor, request.sections, trunk);
    stream.in = extractor.features;
    stream.hidden = {stream.hidden.back()};
  }
  const auto advantage = checked_mlp(request.sections, stream, rng_);
  stream.out = atoms;
  const auto head = dueling(checked_mlp(request.sections, stream, rng_), advantage, extractor.key);
  return built_.emplace_back(role, extractor.before(head)).second;
}

}  // namespace wick::detail

wick::MLPOptions wick::NetworkRequest::read_layers() const {
  MLPOptions options = layers;
  for (const Config& section : sections) {
    detail::read_layers(section, options,
                        select_fields(options.fields(), {"hidden", "activation", "init"}));
  }
  return options;
}
