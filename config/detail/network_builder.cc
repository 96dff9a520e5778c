#include <wick/config/detail/network_builder.h>
#include <wick/modules/recurrent.h>

#include <wick/config/detail/built_in.h>
#include <wick/core/checks.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/q_actors.h>

namespace wick::detail {
namespace {

void read_layers(const Config& section, MLPOptions& options) {
  section.read("hidden", options.hidden);
  if (options.hidden.size() > 256) section.fail("hidden", "a network can have at most 256 layers.");
  section.choose("activation", options.activation, kActivationNames);
  section.choose("init", options.init, kInitNames);
}

std::shared_ptr<MLP> checked_mlp(const std::vector<Config>& sections, const MLPOptions& options,
                                 Rng& rng) {
  return blaming(sections.back().has("hidden") ? sections.back() : sections.front(), "hidden",
                 [&] { return mlp(options, rng); });
}

}  // namespace

void add_built_in_networks(Registry& registry) {
  registry.add_network("mlp", "fully connected layers",
                       [](const NetworkRequest& request) -> Network {
                         return checked_mlp(request.sections, request.read_layers(), request.rng);
                       });
}

NetworkBuilder::NetworkBuilder(Config root, const Registry& registry, EnvSpec spec, uint64_t seed)
    : root_(std::move(root)),
      registry_(registry),
      spec_(std::move(spec)),
      rng_(seed, "weights"),
      encoders_(root_, registry, spec_.observation) {}

const Registry::NetworkEntry& NetworkBuilder::kind_of(const Config& own) const {
  const auto& kinds = registry_.networks();
  return pick_named(own, kinds, &pick_named(section(), kinds, 0) - kinds.data());
}

void NetworkBuilder::require_mlp(const Config& own, const std::string& key) const {
  const std::string& name = kind_of(own).name;
  if (name != "mlp")
    section().fail(key, "works only with the network \"mlp\", found \"" + name + "\".");
}

Front NetworkBuilder::encoded() {
  MLPOptions options = defaults_;
  if (kind_of(section()).name == "mlp") read_layers(section(), options);
  Front front = encoders_.start();
  encoders_.add_encoders(front, options, rng_);
  return front;
}

void NetworkBuilder::add_trunk(Front& front, const std::vector<Config>& sections,
                               MLPOptions options) {
  options.in = front.features;
  options.out = options.hidden.back();
  options.hidden.pop_back();
  options.activate_last = true;
  options.output_gain = options.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1;
  options.noisy_sigma = 0;
  front.add("trunk", keyed(checked_mlp(sections, options, rng_), {front.key}, {"hidden"}),
            options.out);
}

void NetworkBuilder::add_memory(Front& front) {
  const bool given = section().has_value("recurrent");
  const Config own = given ? section().section("recurrent") : section().overrides("recurrent");
  const size_t kind = own.pick("name", {"gru", "lstm", "none"}, given ? 0 : 2);
  RecurrentOptions options{.cell = kind == 0 ? Cell::kGRU : Cell::kLSTM,
                           .in = front.features,
                           .keys = {.input = front.key}};
  has_memory_ = kind != 2;
  (has_memory_ ? own : section().overrides("recurrent")).read("size", options.size);
  if (!has_memory_) own.note_unused("size", "without a recurrent layer");
  if (has_memory_)
    front.add("recurrent", blaming(own, "", [&] { return recurrent(options, rng_); }),
              options.size);
}

void NetworkBuilder::share_trunk() {
  may_share_ = true;
  section().read("shared_trunk", has_trunk_);
  if (!has_trunk_) return;
  require_mlp(section(), "shared_trunk");
  Front front = encoded();
  read_layers(section(), defaults_);
  if (!defaults_.hidden.empty()) add_trunk(front, {section()}, defaults_);
  if (std::ranges::all_of(front.stages,
                          [](const auto& stage) { return stage->parameters().empty(); }))
    section().fail("shared_trunk", "a trunk needs at least one hidden layer.");
  defaults_.hidden.clear();
  add_memory(front);
  shared_ = std::move(front);
}

Front NetworkBuilder::front_for(const Role& role) {
  if (shared_ && !may_share_) {
    section().fail(
        "recurrent",
        "this loss has a second network, \"" + role.name +
            "\", that cannot share the policy's memory. Use PPO, A2C or one of the DQNs.");
  }
  if (shared_) return *shared_;
  Front front = encoded();
  add_memory(front);
  if (has_memory_) shared_ = front;
  return front;
}

NetworkRequest NetworkBuilder::request_for(const Role& role, const Config& own,
                                           const Front& front) {
  NetworkRequest request{defaults_, rng_, {section(), own}};
  // The section's options are not for this network if a trunk has taken them, or for another kind.
  if (has_trunk_ || &kind_of(own) != &kind_of(section())) request.sections = {own};
  request.layers.in = front.features + (role.reads_action ? spec_.action.numel() : 0);
  request.layers.out = role.outputs;
  request.layers.output_gain = role.output_gain;
  request.layers.noisy_sigma = role.noisy_sigma;
  own.read("output_gain", request.layers.output_gain, kNotNegative);
  return request;
}

std::shared_ptr<TensorDictModule> NetworkBuilder::network(const Role& role) {
  const Config own = section().overrides(role.name);
  const Registry::NetworkEntry& kind = kind_of(own);
  Front front = front_for(role);
  const bool standard = role.reads_action && units_of(root_) == Units::kStandard &&
                        StandardAction::changes(spec_.action);
  Keys inputs = {front.key};
  if (role.reads_action) inputs.emplace_back(standard ? "standard_action" : "action");
  const auto head = kind.build(request_for(role, own, front)).reading(inputs);
  if (standard && std::ranges::count(head->in_keys(), inputs.back()) > 0)
    front.add("units",
              keyed(std::make_shared<StandardAction>(spec_.action), {"action"}, {inputs.back()}),
              0);
  auto whole = front.before(head);
  whole->to(default_device());  // LibTorch's own layers start on the CPU.
  count_weights(*whole);
  return whole;
}

void NetworkBuilder::count_weights(const torch::nn::Module& network) {
  std::ranges::copy(network.parameters(), std::back_inserter(weights_));
  weights_ = unique_tensors(weights_);
  double total = 0;
  for (const torch::Tensor& weight : weights_) total += static_cast<double>(weight.numel());
  blaming(section(), "", [&] { check_weights_fit(total, "hidden"); });
}

std::shared_ptr<TensorDictModule> NetworkBuilder::dueling_network(const Role& role, int64_t atoms) {
  const Config own = section().overrides(role.name);
  require_mlp(own, "dueling");
  Front front = front_for(role);
  const NetworkRequest request = request_for(role, own, front);
  MLPOptions stream = request.read_layers();
  if (stream.hidden.size() > 1) {
    MLPOptions trunk = stream;
    trunk.hidden.pop_back();
    add_trunk(front, request.sections, trunk);
    stream.in = front.features;
    stream.hidden = {stream.hidden.back()};
  }
  const auto advantage = checked_mlp(request.sections, stream, rng_);
  stream.out = atoms;
  return front.before(dueling(checked_mlp(request.sections, stream, rng_), advantage, front.key));
}

}  // namespace wick::detail

wick::MLPOptions wick::NetworkRequest::read_layers() const {
  MLPOptions options = layers;
  for (const Config& section : sections) detail::read_layers(section, options);
  return options;
}
