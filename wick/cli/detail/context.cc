#include <wick/cli/detail/context.h>

#include <wick/core/checks.h>
#include <wick/modules/q_actors.h>

namespace wick::detail {
namespace {

void read_layers(const Config& section, MLPOptions& options) {
  using enum Activation;
  section.read("hidden", options.hidden);
  if (options.hidden.size() > 256) section.fail("hidden", "a network can have at most 256 layers.");
  section.choose(
      "activation", options.activation,
      {{"tanh", kTanh}, {"relu", kRelu}, {"elu", kElu}, {"silu", kSilu}, {"gelu", kGelu}});
  section.choose("init", options.init,
                 {{"uniform", Init::kUniform}, {"orthogonal", Init::kOrthogonal}});
}

}  // namespace

Context::Context(Config root, const BatchedEnv& envs, RunOptions& run)
    : root_(std::move(root)),
      spec_(envs.spec()),
      num_envs_(envs.size()),
      run_(run),
      rng_(run.seed, "weights") {
  const Spec* observation = spec_.observation.find(features_);
  if (!observation || observation->shape().size() != 1) {
    root_.section("env").fail(
        "name", c10::str("networks from a config read one vector named ",
                         "\"observation\", and this one has ", spec_.observation, "."));
  }
  feature_count_ = observation->numel();
  bool normalize = false;
  root_.section("env").read("normalize_observations", normalize);
  if (!normalize) return;
  shared_.push_back(
      keyed(std::make_shared<Normalizer>(feature_count_), {features_}, {"normalized"}));
  shared_names_.emplace_back("normalizer");
  features_ = "normalized";
}

MLPOptions Context::layer_options() {
  MLPOptions options = defaults_;
  read_layers(root_.section("network"), options);
  options.in = feature_count_;
  return options;
}

std::shared_ptr<MLP> Context::make_mlp(const Config& section, const MLPOptions& options) {
  double weights = 0, width = static_cast<double>(options.in);
  for (const int64_t next : options.hidden)
    weights += std::exchange(width, next) * static_cast<double>(next);
  weights += width * static_cast<double>(options.out);
  try {
    // Each weight has a gradient, two moments and perhaps a target; an agent has several networks.
    check_fits_in_memory(3 * 20 * weights, "These networks");
  } catch (const c10::ValueError& error) {
    (section.has("hidden") ? section : root_.section("network")).fail("hidden", error.msg());
  }
  return mlp(options, rng_);
}

void Context::add_trunk(const Config& section, MLPOptions options) {
  feature_count_ = options.out = options.hidden.back();
  options.hidden.pop_back();
  options.activate_last = true;
  options.output_gain = options.init == Init::kOrthogonal ? std::numbers::sqrt2 : 1;
  options.noisy_sigma = 0;
  shared_.push_back(keyed(make_mlp(section, options), {features_}, {"hidden"}));
  shared_names_.emplace_back("trunk");
  features_ = "hidden";
}

void Context::share_trunk() {
  const MLPOptions options = layer_options();
  const Config section = root_.section("network");
  section.read("shared_trunk", has_trunk_);
  if (!has_trunk_) return;
  if (options.hidden.empty())
    section.fail("shared_trunk", "a trunk needs at least one hidden layer.");
  add_trunk(section, options);
}

MLPOptions Context::role_options(const Role& role, const Config& own) {
  MLPOptions options = layer_options();
  if (has_trunk_) options.hidden.clear();
  options.out = role.outputs;
  options.output_gain = role.output_gain;
  options.noisy_sigma = role.noisy_sigma;
  read_layers(own, options);
  own.read("output_gain", options.output_gain, kNotNegative);
  return options;
}

std::shared_ptr<TensorDictModule> Context::after_shared(
    std::shared_ptr<TensorDictModule> head) const {
  if (shared_.empty()) return head;
  Sequence::Stages stages = shared_;
  std::vector<std::string> names = shared_names_;
  stages.push_back(std::move(head));
  names.emplace_back("head");
  return std::make_shared<Sequence>(std::move(stages), std::move(names));
}

std::shared_ptr<TensorDictModule> Context::network(const Role& role) {
  const Config own = root_.section("network").overrides(role.name);
  MLPOptions options = role_options(role, own);
  Keys inputs = {features_};
  if (role.reads_action) {
    inputs.emplace_back("action");
    options.in += spec_.action.numel();
  }
  return after_shared(keyed(make_mlp(own, options), inputs, {"output"}));
}

std::shared_ptr<TensorDictModule> Context::dueling_network(const Role& role, int64_t atoms) {
  const Config own = root_.section("network").overrides(role.name);
  MLPOptions stream = role_options(role, own);
  if (stream.hidden.size() > 1) {
    MLPOptions trunk = stream;
    trunk.hidden.pop_back();
    add_trunk(own, trunk);
    stream.in = feature_count_;
    stream.hidden = {stream.hidden.back()};
  }
  const auto advantage = make_mlp(own, stream);
  stream.out = atoms;
  return after_shared(dueling(make_mlp(own, stream), advantage, features_));
}

void Context::coefficient(const Config& section, const std::string& key, double& value,
                          Range range) {
  std::optional<Schedule> schedule;
  section.read_scheduled(key, value, schedule, run_.total_frames, range);
  if (schedule) run_.learner.schedules[key] = *schedule;
}

void Context::require_discrete_action() const {
  const Spec::Kind kind = spec_.action.kind();
  if (kind == Spec::Kind::kCategorical || kind == Spec::Kind::kOneHot) return;
  root_.section("loss").fail(
      "name", c10::str("this loss needs one discrete action, and the environment's is ",
                       spec_.action, ". `wick list` shows which losses fit."));
}

void Context::require_continuous_action() const {
  if (spec_.action.has_finite_bounds()) return;
  root_.section("loss").fail(
      "name", c10::str("this needs a bounded continuous action, and the environment's is ",
                       spec_.action, ". `wick list` shows which losses fit."));
}

}  // namespace wick::detail
