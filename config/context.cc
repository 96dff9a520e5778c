#include <wick/config/context.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/network_builder.h>
#include <wick/modules/composite_actor.h>
#include <wick/modules/detail/action_range.h>
#include <wick/modules/exploration.h>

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

}  // namespace

Context::Context(Config root, const Registry& registry, const BatchedEnv& envs, RunOptions& run)
    : root_(std::move(root)),
      registry_(registry),
      spec_(envs.spec()),
      num_envs_(envs.size()),
      run_(run),
      networks_(std::make_unique<detail::NetworkBuilder>(root_, registry, spec_, run.seed)) {}

Context::~Context() = default;

Rng& Context::rng() { return networks_->rng(); }
void Context::default_network(const MLPOptions& options) { networks_->set_defaults(options); }
void Context::share_trunk() { networks_->share_trunk(); }

std::shared_ptr<TensorDictModule> Context::network(const Role& role) {
  return networks_->network(role);
}

std::shared_ptr<TensorDictModule> Context::dueling_network(const Role& role, int64_t atoms) {
  return networks_->dueling_network(role, atoms);
}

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
  if (policy.pick("distribution", {"normal", "tanh_normal"}, 0) == 1) {
    if (is_composite)
      policy.fail("distribution",
                  "must be normal for an action with discrete and continuous parts.");
    require_continuous_action();
    TanhNormalActorOptions options{.record_unsquashed = root_.edition() > 1};
    policy.read("initial_std", options.initial_std, {.low = options.min_std, .open_low = true});
    return tanh_normal_actor(network({"actor", 2 * action.numel(), kActorGain}), action, options);
  }

  std::optional<double> initial_std;
  policy.read("initial_std", initial_std, kPositive);
  if (root_.edition() > 1) note_vast_bounds(policy, action);
  if (is_composite) {
    const auto actor =
        composite_actor(network({"actor", CompositeActor::outputs(action), kActorGain}), action);
    if (initial_std) set_deviation(actor->head(), *initial_std);
    return actor;
  }
  const auto actor = normal_actor(network({"actor", action.numel(), kActorGain}), action,
                                  {.units = detail::units_of(root_)});
  if (initial_std) set_deviation(actor->head(), *initial_std);
  return actor;
}

std::shared_ptr<ValueEstimator> Context::estimator(const std::shared_ptr<Actor>& actor,
                                                   const std::shared_ptr<Critic>& critic,
                                                   const std::string& default_name) const {
  using detail::kEstimatorNames;
  const Config section = root_.section("estimator");
  const size_t usual = std::ranges::find(kEstimatorNames, default_name) - kEstimatorNames.begin();
  TORCH_CHECK_VALUE(usual < kEstimatorNames.size(), "There is no estimator \"", default_name,
                    "\".");
  const std::string& name = kEstimatorNames[section.pick("name", kEstimatorNames, usual)];
  GAEOptions gae;
  section.read("gamma", gae.gamma, kFraction);
  if (name == "td0") return std::make_shared<TD0Estimator>(critic, TDOptions{gae.gamma});
  if (name == "td1") return std::make_shared<TD1Estimator>(critic, TDOptions{gae.gamma});
  if (name == "vtrace") {
    VTraceOptions options{gae.gamma};
    section.read("rho_thresh", options.rho_thresh, kPositive);
    section.read("c_thresh", options.c_thresh, kPositive);
    return std::make_shared<VTrace>(actor, critic, options);
  }
  section.read("lambda", gae.lambda, kFraction);
  if (name == "td_lambda") {
    return std::make_shared<TDLambdaEstimator>(critic, TDLambdaOptions{gae.gamma, gae.lambda});
  }
  section.read("average_gae", gae.average_gae);
  return std::make_shared<GAE>(critic, gae);
}

std::shared_ptr<Policy> Context::epsilon_greedy(std::shared_ptr<Policy> policy) const {
  require_discrete_action();
  std::optional<Schedule> usual;
  // Noisy layers explore by themselves.
  if (!dynamic_cast<const NoisyExploration*>(policy.get()))
    usual = {.start = 1, .end = 0.05, .frames = std::max<int64_t>(total_frames() / 10, 1)};
  const Schedule epsilon =
      detail::read_curve(root_.section("exploration"), "epsilon", usual, 0, *this, kFraction);
  if (epsilon.start == 0 && epsilon.end == 0) return policy;
  return std::make_shared<EpsilonGreedy>(std::move(policy), spec_.action,
                                         EpsilonGreedyOptions{epsilon});
}

Schedule detail::read_curve(const Config& section, const std::string& key,
                            std::optional<Schedule> schedule, double value, const Context& context,
                            Range range) {
  section.read_scheduled(key, value, schedule, context.total_frames(), range);
  return schedule.value_or(Schedule{.start = value, .end = value});
}

void read_target(const Config& loss, TargetRule& rule) {
  const Config target = loss.section("target");
  target.read("tau", rule.tau, {.low = 0, .high = 1, .open_low = true});
  target.read("period", rule.period);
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
