// What the first release let programs use, beyond what its examples show: each header by its path,
// and the members that its classes inherited from classes in `detail`. This file must go on
// compiling against that release's headers too, so never adapt it to a change of Wick.
#include <wick/cli/config.h>
#include <wick/cli/context.h>
#include <wick/cli/main.h>
#include <wick/cli/registry.h>
#include <wick/collectors/async_collector.h>
#include <wick/collectors/batch_source.h>
#include <wick/collectors/collector.h>
#include <wick/collectors/episodes.h>
#include <wick/collectors/evaluate.h>
#include <wick/core/checks.h>
#include <wick/core/communicator.h>
#include <wick/core/device.h>
#include <wick/core/execution.h>
#include <wick/core/key.h>
#include <wick/core/minibatches.h>
#include <wick/core/module.h>
#include <wick/core/random.h>
#include <wick/core/running_stats.h>
#include <wick/core/safetensors.h>
#include <wick/core/schedule.h>
#include <wick/core/spec.h>
#include <wick/core/state.h>
#include <wick/core/tensor_dict.h>
#include <wick/distributed/mpi.h>
#include <wick/envs/batched_env.h>
#include <wick/envs/check_env.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/env.h>
#include <wick/envs/env_batch.h>
#include <wick/envs/frame_stack.h>
#include <wick/envs/gymnasium.h>
#include <wick/envs/locomotion.h>
#include <wick/envs/mujoco.h>
#include <wick/envs/small_tasks.h>
#include <wick/envs/transforms.h>
#include <wick/export/export.h>
#include <wick/modules/actors.h>
#include <wick/modules/critic.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/distributions.h>
#include <wick/modules/encoders.h>
#include <wick/modules/exploration.h>
#include <wick/modules/exploration_base.h>
#include <wick/modules/keyed.h>
#include <wick/modules/linear.h>
#include <wick/modules/mlp.h>
#include <wick/modules/noisy_linear.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/policy.h>
#include <wick/modules/policy_file.h>
#include <wick/modules/q_actors.h>
#include <wick/modules/recurrent.h>
#include <wick/objectives/check_loss.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/estimators.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/loss_module.h>
#include <wick/objectives/policy_gradient.h>
#include <wick/objectives/ppo.h>
#include <wick/objectives/returns.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>
#include <wick/objectives/td_loss.h>
#include <wick/optim/optimizer.h>
#include <wick/optim/optimizers.h>
#include <wick/replay/replay_buffer.h>
#include <wick/trainers/agent.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/embedded_agent.h>
#include <wick/trainers/learner.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>
#include <wick/trainers/trainer.h>
#include <wick/version.h>
#include <wick/wick.h>

#include <torch/autograd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

namespace {

using torch::Tensor;
using wick::TensorDict;

constexpr double kGamma = 0.5;

void expect_close(std::string_view what, const Tensor& found, const Tensor& expected) {
  TORCH_CHECK(found.sizes() == expected.sizes() && torch::allclose(found, expected, 1e-4, 1e-5),
              what, ": expected ", expected, ", found ", found);
}

void expect_close(std::string_view what, double found, double expected) {
  TORCH_CHECK(std::abs(found - expected) < 1e-5, what, ": expected ", expected, ", found ", found);
}

void expect_terms(const TensorDict& found, const TensorDict& expected) {
  for (const auto& [key, value] : expected) expect_close(key.str(), found.at(key), value);
}

/// The loss's `rewritten` gives the terms of its `forward`, and the same gradients.
template <class Loss>
void expect_as_forward(Loss& loss, const TensorDict& batch) {
  const std::vector<Tensor> parameters = loss.trainable_parameters();
  {
    // Targets start as copies, and would pass for their originals.
    const torch::NoGradGuard no_grad;
    for (const Tensor& parameter : parameters) parameter.mul_(1.5).add_(0.1);
  }
  const TensorDict own = loss.rewritten(batch), built_in = loss.forward(batch);
  expect_terms(built_in, own);
  const auto found = torch::autograd::grad({wick::total_loss(own)}, parameters);
  const auto expected = torch::autograd::grad({wick::total_loss(built_in)}, parameters);
  for (size_t i = 0; i < found.size(); ++i) expect_close("A gradient", found[i], expected[i]);
}

void expect_groups(const std::vector<wick::ParameterGroup>& groups, std::string_view expected) {
  std::string names;
  for (const auto& group : groups) names += (names.empty() ? "" : " ") + group.name;
  TORCH_CHECK(names == expected, "Expected the groups ", expected, ", found ", names);
}

std::shared_ptr<wick::MLP> network(int64_t in, int64_t out) {
  static wick::Rng rng(1);
  return wick::mlp({.in = in, .out = out, .hidden = {4}}, rng);
}

wick::Critics twin_critics() {
  return {wick::q_critic(network(3, 1)), wick::q_critic(network(3, 1))};
}

wick::Spec torque() { return wick::Spec::bounded(1, std::vector{-1.0F}, std::vector{1.0F}); }

/// Three steps with two observations. The last one ends its episode.
TensorDict transitions(const Tensor& action) {
  return {{{"observation", torch::tensor({{0.1, -0.4}, {0.9, 0.3}, {-0.7, 0.5}})},
           {"action", action},
           {"next.observation", torch::tensor({{0.2, 0.8}, {-0.6, -0.1}, {0.4, -0.9}})},
           {"next.reward", torch::tensor({1.0, -2.0, 0.5})},
           {"next.terminated", torch::tensor({false, false, true})},
           {"priority_weight", torch::tensor({1.0, 0.5, 0.25})},
           {"noise.action", torch::tensor({{0.3}, {-1.1}, {0.6}})},
           {"noise.next_action", torch::tensor({{-0.5}, {0.2}, {1.4}})}},
          {3}};
}
TensorDict continuous_steps() { return transitions(torch::tensor({{0.5}, {-0.8}, {0.1}})); }
TensorDict discrete_steps() { return transitions(torch::tensor({1, 0, 1})); }

/// Checks by hand what every loss with an actor and Q-networks has.
template <class Loss>
class Ensemble : public Loss {
 public:
  using Loss::Loss;

  template <class Owner>
  void check_members(const std::vector<std::shared_ptr<Owner>>& owners) const {
    static_assert(std::derived_from<Loss, wick::TDLoss>);
    const typename Loss::Networks online = Loss::networks_of(owners);
    TORCH_CHECK(online.front() == owners.front()->network());
    TORCH_CHECK(this->qvalues() == online);
    TORCH_CHECK(this->target_qvalues().size() == online.size() && this->target_qvalues() != online);
    TORCH_CHECK(this->qvalue_distance() == wick::Distance::kL2);
    expect_close("gamma", this->gamma(), kGamma);

    const TensorDict batch = continuous_steps();
    expect_close("stored_action", Loss::stored_action(batch, "action"), batch.at("action"));
    const Tensor values = torch::tensor({{1.0, 2.0, 3.0}, {0.0, 4.0, 1.0}});
    const Tensor target = torch::ones({3});
    expect_close("worst_error", Loss::worst_error(values, target), torch::tensor({1.0, 3.0, 2.0}));
    // The squared errors sum to 1, 10 and 4, and the weights are 1, ½ and ¼.
    const Tensor loss = this->qvalue_loss(batch, values, target);
    expect_close("qvalue_loss", loss.item<double>(), 7.0 / 3);
  }

  void check_values(const wick::Critics& critics) const {
    const TensorDict batch = continuous_steps(), step = batch.exclude({"action"});
    const Tensor action = batch.at("action").clone().requires_grad_();
    std::vector<Tensor> each;
    for (const auto& critic : critics) each.push_back(critic->value(batch));
    const Tensor values = torch::stack(each);
    expect_close("action_values", Loss::action_values(this->qvalues(), step, "action", action),
                 values);
    expect_close("lowest_target", this->lowest_target(step, "action", action), values.amin(0));

    const Tensor judged = this->judge(step, "action", action);
    expect_close("judge", judged, values);
    judged.sum().backward();
    TORCH_CHECK(action.grad().defined());
    for (const Tensor& weight : this->parameters()) TORCH_CHECK(!weight.grad().defined());
  }
};

/// Checks by hand what both SAC losses have, given an alpha_init of ½ and a target entropy of -2.
template <class Loss>
class Soft : public Ensemble<Loss> {
 public:
  using Ensemble<Loss>::Ensemble;

  void check_temperature() const {
    const typename Loss::Temperature given{.initial = 0.5, .fixed = false, .target_entropy = -2};
    const Tensor &log_alpha = this->log_alpha(), &target_entropy = this->target_entropy();
    const Tensor alpha = this->alpha();
    expect_close("alpha", alpha.item<double>(), given.initial);
    expect_close("target_entropy", target_entropy.item<double>(), given.target_entropy);
    TORCH_CHECK(log_alpha.requires_grad() != given.fixed && !alpha.requires_grad());

    const Tensor ones = torch::ones({3});
    const TensorDict terms =
        this->soft_terms(continuous_steps(), -ones, 2 * ones, torch::zeros({2, 3}), ones);
    expect_terms(terms, {{"loss_actor", torch::tensor(-2.5)},
                         {"loss_qvalue", torch::tensor(3.5 / 3)},
                         {"loss_alpha", torch::tensor(3 * std::log(0.5))},
                         {"alpha", torch::tensor(0.5)},
                         {"entropy", torch::tensor(1.0)},
                         {"td_error", ones}});
  }
};

class OwnSAC final : public Soft<wick::SACLoss> {
 public:
  OwnSAC(const std::shared_ptr<wick::Actor>& policy, const wick::Critics& critics)
      : Soft(policy, critics, {.gamma = kGamma, .alpha_init = 0.5, .target_entropy = -2}),
        policy_(policy) {}

  TensorDict rewritten(const TensorDict& batch) {
    check_batch_device(batch);
    const Tensor stored = stored_action(batch, "action");
    const TensorDict next = next_step(batch);
    const auto [next_action, next_log_prob] =
        policy_->distribution(next)->rsample(noise(batch, "next_action", stored));
    const Tensor next_value = lowest_target(next, "action", next_action) - alpha() * next_log_prob;
    const auto [action, log_prob] =
        policy_->distribution(batch)->rsample(noise(batch, "action", stored));
    return soft_terms(batch, log_prob, judge(batch, "action", action).amin(0),
                      action_values(qvalues(), batch, "action", stored),
                      td_target(batch, next_value).detach());
  }

 private:
  std::shared_ptr<wick::Actor> policy_;
};

void check_sac() {
  const wick::Critics critics = twin_critics();
  OwnSAC loss(wick::tanh_normal_actor(network(2, 2), torque()), critics);
  loss.check_members(critics);
  loss.check_values(critics);
  loss.check_temperature();
  expect_close("log_alpha", loss.log_alpha().item<double>(), std::log(0.5));
  expect_groups(loss.parameter_groups(), "qvalue actor log_alpha");
  expect_as_forward(loss, continuous_steps());
}

void check_discrete_sac() {
  const std::vector qvalues{wick::q_actor(network(2, 2)), wick::q_actor(network(2, 2))};
  const Soft<wick::DiscreteSACLoss> loss(
      wick::categorical_actor(network(2, 2)), qvalues, wick::Spec::categorical(2),
      {.gamma = kGamma, .alpha_init = 0.5, .target_entropy = -2});
  loss.check_members(qvalues);
  loss.check_temperature();
  expect_close("log_alpha", loss.log_alpha().item<double>(), std::log(0.5));
  expect_groups(loss.parameter_groups(), "qvalue actor log_alpha");
}

/// TD3 and its relatives, with a cost of 1 added to each step of the actor's loss.
template <class Loss>
class Costly final : public Ensemble<Loss> {
 public:
  using Ensemble<Loss>::Ensemble;

 protected:
  Tensor actor_loss(const Tensor& action, const Tensor& stored, const Tensor& values,
                    TensorDict& terms) const override {
    return Loss::actor_loss(action, stored, values, terms) + 1;
  }
};

template <class Loss, class Given>
void check_deterministic(const wick::Critics& critics, const Given& given) {
  const auto actor = wick::deterministic_actor(network(2, 1), torque());
  Costly<Loss> loss(actor, given, {.gamma = kGamma});
  loss.check_members(critics);
  loss.check_values(critics);
  expect_groups(loss.parameter_groups(), "qvalue actor");

  const TensorDict batch = continuous_steps();
  TensorDict expected = Loss(actor, given, {.gamma = kGamma}).forward(batch);
  expected.set("loss_actor", expected.at("loss_actor") + 1);
  expect_terms(loss.forward(batch), expected);
  expect_terms(loss.backward(batch), expected);
}

void check_td3_family() {
  const wick::Critics td3 = twin_critics(), td3_bc = twin_critics();
  const auto ddpg = wick::q_critic(network(3, 1));
  check_deterministic<wick::TD3Loss>(td3, td3);
  check_deterministic<wick::TD3BCLoss>(td3_bc, td3_bc);
  check_deterministic<wick::DDPGLoss>({ddpg}, ddpg);
}

void check_iql() {
  const wick::Critics critics = twin_critics();
  const Ensemble<wick::IQLLoss> loss(wick::tanh_normal_actor(network(2, 2), torque()), critics,
                                     wick::value_critic(network(2, 1)), {.gamma = kGamma});
  loss.check_members(critics);
  loss.check_values(critics);
  expect_groups(loss.parameter_groups(), "qvalue actor value");
}

/// Checks what the three DQNs have, while the target is still a copy.
template <class Loss>
class QLearning : public Loss {
 public:
  using Loss::Loss;

  void check_members(const wick::QValueActor& given) const {
    static_assert(std::derived_from<Loss, wick::TDLoss>);
    const wick::QValueActor& actor = this->actor();
    TORCH_CHECK(&actor == &given);
    const TensorDict batch = discrete_steps(), next = batch.nested("next");
    const typename Loss::Bootstrap after = this->bootstrap(batch);
    expect_close("bootstrap", after.output, actor.network()->output(next));
    TORCH_CHECK(after.action.equal(actor.values(next).argmax(-1)) && !after.output.requires_grad());

    TORCH_CHECK(this->td().gamma == kGamma);
    TORCH_CHECK(this->terminated(batch).equal(batch.at("next.terminated")));
    expect_close("reward", this->reward(batch), batch.at("next.reward"));
    expect_close("discount", this->discount(batch), torch::tensor({kGamma, kGamma, 0.0}));
    expect_close("reduced", this->reduced(torch::tensor({1.0, 3.0})), torch::tensor(2.0));
  }
};

class OwnDQN final : public QLearning<wick::DQNLoss> {
 public:
  using QLearning::QLearning;

  TensorDict rewritten(const TensorDict& batch) const {
    const auto [output, action] = bootstrap(batch);
    const Tensor target = td_target(batch, wick::select_action(output, action));
    const Tensor error = wick::select_action(actor().values(batch), batch.at("action")) - target;
    return {{"loss", weighted(batch, error.square())}, {"td_error", error.detach().square()}};
  }
};

void check_dqns() {
  const auto plain = wick::q_actor(network(2, 2));
  OwnDQN loss(plain, {.gamma = kGamma, .double_dqn = true});
  loss.check_members(*plain);
  expect_as_forward(loss, discrete_steps());

  const auto atoms = wick::distributional_q_actor(network(2, 6), {.atoms = 3});
  QLearning<wick::DistributionalDQNLoss>(atoms, {.gamma = kGamma}).check_members(*atoms);
  const auto quantiles = wick::quantile_q_actor(network(2, 6), {.quantiles = 3});
  QLearning<wick::QuantileDQNLoss>(quantiles, {.gamma = kGamma}).check_members(*quantiles);
}

/// A policy-gradient loss with a cost of 1 added to each step's objective.
template <class Loss>
class CostlyObjective final : public Loss {
 public:
  using Loss::Loss;

 protected:
  Tensor objective(const typename Loss::Scored& steps, TensorDict& terms) override {
    const Tensor& action = steps.batch.at(this->actor().action_key());
    expect_close("log_prob", steps.log_prob, steps.policy.log_prob(action));
    expect_close("advantage", steps.advantage, wick::per_step(steps.batch, "advantage", "GAE"));
    // The policy that collected the steps has not changed.
    TensorDict diagnostics;
    expect_close("log_ratio", this->log_ratio(steps, diagnostics),
                 torch::zeros_like(steps.log_prob));
    return Loss::objective(steps, terms) + 1;
  }
};

template <class Loss>
void check_policy_gradient(const wick::Key& term = "loss_objective") {
  const auto actor = wick::categorical_actor(network(4, 2));
  const auto critic = wick::value_critic(network(4, 1));
  wick::Collector collector(wick::make_envs<wick::CartPole>({.num_envs = 2}), actor, {.steps = 4});
  const TensorDict batch = wick::GAE(critic)(collector.collect()).flatten();

  TensorDict expected = Loss(actor, critic).forward(batch);
  expected.set(term, expected.at(term) + 1);
  CostlyObjective<Loss> loss(actor, critic);
  expect_terms(loss.forward(batch), expected);
  expect_terms(loss.backward(batch), expected);
}

template <class Noise>
void check_noise() {
  static_assert(std::derived_from<Noise, wick::Exploration>);
  const auto actor = wick::deterministic_actor(network(2, 1), torque());
  Noise noise(actor, torque(), {.sigma = {.start = 0.5, .end = 0, .frames = 10}});
  TORCH_CHECK(noise.policy() == actor);
  const TensorDict step{
      {{"observation", torch::tensor({{0.1, -0.4}})}, {"is_init", torch::tensor({true})}}, {1}};
  const torch::NoGradGuard no_grad;
  const Tensor plain = noise.act(step).at("action");
  wick::Rng rng(1);

  noise.set_frames(6);
  expect_close("sigma", noise.sigma(), 0.2);
  TORCH_CHECK(!noise.explore(step, rng).at("action").equal(plain));
  noise.set_frames(10);
  expect_close("explore", noise.explore(step, rng).at("action"), plain);
}

/// Observes its count of steps, and logs whether it is being evaluated.
class Reporter final : public wick::Env, public wick::Stateful {
 public:
  wick::EnvSpec spec() const override {
    return {wick::Spec::unbounded({1}), wick::Spec::categorical(2)};
  }
  void reset(const wick::ResetInput& /*in*/, wick::EnvOutput& out) override { out.observe({0.0}); }
  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    out.observe({static_cast<double>(++steps_)});
    out.log("evaluation", in.evaluation ? 1 : 0);
  }
  void expose(wick::State& state) override { state.add("steps", steps_); }

 private:
  int64_t steps_ = 0;
};

template <class Wrapper>
void check_wrapper(Wrapper envs) {
  static_assert(std::derived_from<Wrapper, wick::HostEnvs>);
  TORCH_CHECK(envs.size() == 1 && envs.spec().action.count() == 2 && envs.can_save_state());
  envs.set_evaluation(true);
  envs.reset_all();
  envs.step(torch::zeros({1}, torch::kLong));
  envs.synchronize();
  const Tensor latest = envs.rows().observation.at("observation");
  expect_close("The observation", latest.sum().item<double>(), 1);
  const wick::Metrics metrics = envs.take_metrics();
  TORCH_CHECK(metrics.size() == 1 && metrics.begin()->second == 1);
  wick::State state;
  envs.expose(state);
  TORCH_CHECK(state.tensors().at("inner.0.env.steps").item<int64_t>() == 1);
}

template <class Task, size_t kSize>
void check_classic_control() {
  static_assert(std::derived_from<Task, wick::Env> && std::derived_from<Task, wick::Stateful>);
  Task task;
  std::array<double, kSize>& numbers = task.state;
  numbers.fill(0.25);
  wick::State state;
  task.expose(state);
  expect_close("state", state.tensors().at("state"), torch::full({kSize}, 0.25, torch::kDouble));
}

#if WICK_HAS_MUJOCO
/// A robot that starts at a height of 1, hides that height, and earns 10 more a step.
template <class Robot>
class OwnRobot final : public Robot {
 public:
  using Robot::Robot;

 protected:
  bool is_healthy() override { return Robot::is_healthy() && this->qpos()[0] < 1; }
  void start(const wick::ResetInput& in) override {
    Robot::start(in);
    std::ranges::fill(this->qpos(), 0);
    std::ranges::fill(this->qvel(), 0);
    this->qpos()[1] = 1;
  }
  void act(const wick::StepInput& in) override {
    Robot::act(in);
    this->qvel()[0] = 2;
  }
  void observe(wick::EnvOutput& out) override {
    Robot::observe(out);
    out.observation()[0] = 0;
  }
  void score(const wick::StepInput& in, wick::EnvOutput& out) override {
    Robot::score(in, out);
    out.reward += constants_.healthy_reward;
  }

 private:
  typename Robot::Constants constants_{.frame_skip = 1,
                                       .control_weight = 0,
                                       .healthy_reward = 10,
                                       .max_observed_speed = 1,
                                       .start_noise = 0,
                                       .normal_start_speeds = false};
};

template <class Robot>
void check_robot(double healthy_reward) {
  static_assert(std::derived_from<Robot, wick::MujocoEnv>);
  const auto model = wick::parse_mjcf(R"(
    <mujoco>
      <option gravity="0 0 0"/>
      <worldbody><body>
        <joint type="slide" axis="1 0 0"/> <joint type="slide" axis="0 0 1"/>
        <joint name="pitch" axis="0 1 0"/> <geom size="0.1"/>
      </body></worldbody>
      <actuator><motor joint="pitch" ctrlrange="-1 1"/></actuator>
    </mujoco>)");
  const wick::EnvSpec spec = Robot(model).spec();
  TORCH_CHECK(spec.observation.at("observation").numel() == 5);

  const auto envs = wick::make_envs<OwnRobot<Robot>>({}, model);
  envs->reset_all();
  const TensorDict result = envs->step(torch::zeros({1, 1}));
  expect_close("observe", result.at("observation"), torch::tensor({{0.0, 0.0, 2.0, 0.0, 0.0}}));
  expect_close("score", result.at("reward").item<double>(), 2 + healthy_reward + 10);
}
#endif

}  // namespace

int main() {
  try {
    check_sac();
    check_discrete_sac();
    check_td3_family();
    check_iql();
    check_dqns();
    check_policy_gradient<wick::A2CLoss>();
    check_policy_gradient<wick::ReinforceLoss>("loss_actor");
    check_policy_gradient<wick::PPOLoss>();
    check_policy_gradient<wick::ClipPPOLoss>();
    check_policy_gradient<wick::KLPENPPOLoss>();
    check_noise<wick::GaussianNoise>();
    check_noise<wick::OrnsteinUhlenbeckNoise>();
    check_wrapper(wick::TransformedEnv(wick::make_envs<Reporter>(), {}));
    check_wrapper(wick::FrameStack(wick::make_envs<Reporter>(), 2));
    check_classic_control<wick::CartPole, 4>();
    check_classic_control<wick::Pendulum, 2>();
    check_classic_control<wick::Acrobot, 4>();
    check_classic_control<wick::MountainCar, 2>();
    check_classic_control<wick::MountainCarContinuous, 2>();
#if WICK_HAS_MUJOCO
    check_robot<wick::Hopper>(1);
    check_robot<wick::Walker2d>(1);
    check_robot<wick::HalfCheetah>(0);
#endif
  } catch (const c10::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  std::cout << "passed\n";
}
