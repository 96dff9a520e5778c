#include <wick/config/context.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/network_builder.h>
#include <wick/config/detail/sections.h>
#include <wick/modules/composite_actor.h>
#include <wick/modules/detail/action_range.h>
#include <wick/modules/exploration.h>
#include <wick/modules/group_policy.h>

namespace wick {

namespace {

/// `deviation` is in the environment's units, whichever the head has.
void set_deviation(const detail::NormalHead& head, double deviation) {
  const torch::NoGradGuard no_grad;
  if (!head.standard) {
    head.log_std.fill_(std::log(deviation));
  } else {
    head.log_std.copy_((deviation / head.standard->radius()).log());
  }
}

void note_vast_bounds(const Config& policy, const Spec& action) {
  const detail::ActionRange range(action);
  if (action.has_finite_bounds() && !range.is_limited) {
    policy.note("", c10::str("takes the vast bounds of the action, ", action, ", for no limit"));
  } else if (std::ranges::max(range.radius) >= 1e6F) {
    policy.note("", c10::str("spans the whole range of the action, ", action,
                             ". If those bounds stand for no limit, make them infinite"));
  }
}

void read_initial_std(const Config& policy, TanhNormalActorOptions& options) {
  detail::PolicyKeys keys{.initial_std = options.initial_std};
  Field row = select_fields(keys.fields(), {"initial_std"})[0];
  policy.read({std::move(row).in_configs({.low = options.min_std, .open_low = true})});
  options.initial_std = keys.initial_std.value_or(options.initial_std);
}

}  // namespace

Context::Context(Config root, const Registry& registry, EnvSpec spec, int64_t num_envs,
                 RunOptions& run)
    : root_(std::move(root)),
      registry_(registry),
      spec_(std::move(spec)),
      num_envs_(num_envs),
      run_(run),
      networks_(std::make_unique<detail::NetworkBuilder>(root_, registry, spec_, run.seed)) {}

Context::~Context() = default;

Units Context::units() const { return detail::units_of(root_); }

Rng& Context::rng() { return networks_->rng(); }

void Context::default_network(const MLPOptions& options, const std::string& name) {
  networks_->set_defaults(options, name);
}

std::shared_ptr<ReplayBuffer> Context::demonstrations() {
  if (!demonstrations_) demonstrations_ = std::make_shared<ReplayBuffer>();
  return demonstrations_;
}

void Context::share_trunk() { networks_->share_trunk(); }

std::shared_ptr<TensorDictModule> Context::network(const Role& role) {
  if (role.reads_state) networks_->add_state(read_state());
  return networks_->network(role);
}

std::shared_ptr<TensorDictModule> Context::dueling_network(const Role& role, int64_t atoms) {
  if (role.reads_state) networks_->add_state(read_state());
  return networks_->dueling_network(role, atoms);
}

const Context::Networks& Context::networks() const { return networks_->built(); }

const Sequence::Stages& Context::memories() const { return networks_->memories(); }

std::shared_ptr<Actor> Context::actor() {
  // A small last layer starts the policy off nearly uniform (Andrychowicz et al. 2020).
  constexpr double kActorGain = 0.01;
  const Spec& action = spec_.action;
  const Config policy = root_.section("policy");
  if (action.kind() == Spec::Kind::kMultiCategorical)
    return multi_categorical_actor(
        network({"actor", c10::sum_integers(action.counts()), kActorGain}), action);
  if (action.is_discrete()) {
    return categorical_actor(
        network({"actor", action.count(), kActorGain}),
        {.one_hot = action.kind() == Spec::Kind::kOneHot, .start = action.start()});
  }
  const bool is_composite = action.kind() == Spec::Kind::kComposite;
  detail::PolicyKeys keys;
  read_some(policy, keys, {"distribution"});
  if (keys.distribution == detail::PolicyKeys::Distribution::kTanhNormal) {
    if (is_composite)
      policy.fail("distribution",
                  "must be normal for an action with discrete and continuous parts.");
    require_continuous_action();
    TanhNormalActorOptions options{.record_unsquashed = root_.edition() > 1};
    read_initial_std(policy, options);
    return tanh_normal_actor(network({"actor", 2 * action.numel(), kActorGain}), action, options);
  }

  read_some(policy, keys, {"initial_std"});
  if (root_.edition() > 1) note_vast_bounds(policy, action);
  if (is_composite) {
    const auto actor =
        composite_actor(network({"actor", CompositeActor::outputs(action), kActorGain}), action);
    if (keys.initial_std) set_deviation(actor->head(), *keys.initial_std);
    return actor;
  }
  const auto actor =
      normal_actor(network({"actor", action.numel(), kActorGain}), action, {.units = units()});
  if (keys.initial_std) set_deviation(actor->head(), *keys.initial_std);
  return actor;
}

std::shared_ptr<ValueEstimator> Context::estimator(const std::shared_ptr<Actor>& actor,
                                                   const std::shared_ptr<Critic>& critic,
                                                   const std::string& default_name) const {
  const auto& entries = registry_.estimators();
  const auto usual = std::ranges::find(entries, default_name, &Registry::EstimatorEntry::name);
  TORCH_CHECK_VALUE(usual != entries.end(), "There is no estimator \"", default_name, "\".");
  const Config section = root_.section("estimator");
  return detail::pick_named(section, entries, usual - entries.begin())
      .build(section, actor, critic);
}

std::shared_ptr<Policy> Context::epsilon_greedy(std::shared_ptr<Policy> policy) const {
  require_discrete_action();

  EpsilonGreedyOptions options;
  options.epsilon.frames = std::max<int64_t>(total_frames() / 10, 1);
  // Noisy layers explore by themselves.
  if (dynamic_cast<const NoisyExploration*>(policy.get())) options.epsilon = {.start = 0, .end = 0};
  root_.section("exploration").read(options.fields(), {total_frames()});
  if (options.epsilon.start == 0 && options.epsilon.end == 0) return policy;
  return std::make_shared<EpsilonGreedy>(std::move(policy), spec_.action, options);
}

std::shared_ptr<TanhNormalActor> Context::squashed_actor() {
  require_continuous_action();
  const Config policy = root_.section("policy");
  detail::PolicyKeys keys;
  read_some(policy, keys, {"min_std"});
  TanhNormalActorOptions options{.min_std = keys.min_std};
  read_initial_std(policy, options);
  return tanh_normal_actor(network({"actor", 2 * spec_.action.numel()}), spec_.action, options);
}

Critics Context::q_critics(int64_t count, int64_t outputs) {
  Critics critics;
  while (std::ssize(critics) < count)
    critics.push_back(
        q_critic(network({.name = "qvalue", .outputs = outputs, .reads_action = true})));
  return critics;
}

std::shared_ptr<Policy> Context::action_noise(std::shared_ptr<DeterministicActor> actor) const {
  const Config section = root_.section("exploration");
  detail::ExplorationKeys keys;
  section.read(keys.fields());
  if (keys.name == detail::ExplorationKeys::Noise::kGaussian) {
    GaussianNoiseOptions options;
    section.read(options.fields(), {total_frames()});
    return std::make_shared<GaussianNoise>(std::move(actor), spec_.action, options);
  }
  OrnsteinUhlenbeckOptions options{.num_envs = num_envs_};
  section.read(options.fields(), {total_frames()});
  return std::make_shared<OrnsteinUhlenbeckNoise>(std::move(actor), spec_.action, options);
}

std::shared_ptr<TensorDictModule> Context::q_network(int64_t outputs_per_action) {
  require_discrete_action();
  detail::NetworkKeys keys;
  read_some(root_.section("network"), keys, {"dueling", "noisy_sigma"});
  const Role role{.name = "value",
                  .outputs = outputs_per_action * spec_.action.count(),
                  .noisy_sigma = keys.noisy_sigma};
  return keys.dueling ? dueling_network(role, outputs_per_action) : network(role);
}

std::shared_ptr<Policy> Context::q_explorer(std::shared_ptr<QValueActor> actor) const {
  detail::NetworkKeys keys;
  read_some(root_.section("network"), keys, {"noisy_sigma"});
  if (keys.noisy_sigma == 0) return epsilon_greedy(std::move(actor));
  return epsilon_greedy(std::make_shared<NoisyExploration>(std::move(actor)));
}

void read_target(const Config& loss, TargetRule& rule) {
  loss.section("target").read(rule.fields());
}

void Context::read(const Config& section, const Fields& fields) {
  section.read(fields, {run_.total_frames, &run_.learner.schedules});
}

void Context::coefficient(const Config& section, const std::string& key, double& value,
                          Range range) {
  read(section, {Field(key, value, range, "").coefficient()});
}

const GroupInfo& Context::group() const {
  if (!group_)
    root_.section("loss").fail(
        "name", "this loss needs an environment of several agents, such as Spread-v0.");
  return *group_;
}

const Spec& Context::read_state() {
  reads_state_ = true;
  return group().state;
}

Agent Context::team(const std::function<Agent(Context&)>& build) {
  const GroupInfo& info = group();
  GroupPolicy::Policies policies, explorers;
  for (int64_t place = 0; place < (info.share_weights ? 1 : info.team_size); ++place) {
    RunOptions own{.seed = derive_seed(run_.seed, "agent", place),
                   .total_frames = run_.total_frames};
    Context context(root_, registry_, spec_, num_envs_ / (info.share_weights ? 1 : info.team_size),
                    own);
    const Agent agent = build(context);
    policies.push_back(agent.policy);
    explorers.push_back(agent.acting());
  }
  return {.policy = std::make_shared<GroupPolicy>(info.name, info.team_size, policies),
          .explorer = std::make_shared<GroupPolicy>(info.name, info.team_size, explorers)};
}

void Context::require_discrete_action() const {
  const Spec::Kind kind = spec_.action.kind();
  if (kind == Spec::Kind::kCategorical || kind == Spec::Kind::kOneHot) return;
  root_.section("loss").fail(
      "name", c10::str("this loss needs one discrete action, and the environment's is ",
                       spec_.action, ". `wick list` shows which losses fit."));
}

void Context::require_continuous_action() const {
  const Spec& action = spec_.action;
  if (action.has_finite_bounds() &&
      (root_.edition() == 1 || detail::ActionRange(action).is_limited))
    return;
  if (action.kind() == Spec::Kind::kComposite) {
    root_.section("loss").fail("name",
                               c10::str("this needs a bounded continuous action, and the "
                                        "environment's has discrete parts too: ",
                                        action, ". Use an on-policy loss, such as clip_ppo."));
  }
  if (action.counts().empty()) {
    root_.section("loss").fail(
        "name",
        c10::str("this needs a bounded continuous action, and the environment's is ", action,
                 ", which has no real limit. Give it the bounds of its useful range, or use "
                 "clip_ppo with a normal policy."));
  }
  root_.section("loss").fail(
      "name", c10::str("this needs a bounded continuous action, and the environment's is ",
                       spec_.action, ". `wick list` shows which losses fit."));
}

}  // namespace wick
