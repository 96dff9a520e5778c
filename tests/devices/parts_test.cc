#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// On every device, `run` gives the CPU's results, leaves them there, and reads nothing back.
void expect_same_everywhere(const std::function<NamedTensors(torch::Device)>& run) {
  const NamedTensors expected = run(torch::kCPU);
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    NamedTensors actual;
    EXPECT_EQ(test::traffic_of([&] { actual = run(device); }).reads, 0);
    EXPECT_TRUE(test::all_close(actual, expected, 1e-4));
    for (const auto& [name, tensor] : actual) EXPECT_EQ(tensor.device(), device) << name;
  }
}

void descend_once(Linear& layer, Optimizer& optimizer) {
  optimizer.zero_grad();
  const torch::Tensor input = torch::arange(6.0).view({2, 3}).to(layer.weight().device());
  layer.forward(input).square().mean().backward();
  optimizer.step();
}

TEST(Devices, AutoIsTheBestThatIsPresent) {
  EXPECT_EQ(Device("auto").get().type(), torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
}

TEST(Devices, AnAbsentOrMisspeltOneIsAnError) {
  for (const char* name : {"cuda:99", test::has_sim() ? "sim:1" : "xpu", "cpu:1", "meta", "mps"}) {
    EXPECT_TRUE(test::throws([&] { static_cast<void>(Device(name)); }, {name, "absent"}));
  }
  for (const char* name : {"cdua", "gpu", "cuda:x"}) {
    EXPECT_TRUE(test::throws([&] { static_cast<void>(Device(name)); }, {name, "no device named"}));
  }
}

TEST(Devices, D2OnlyFloatingTensorsAreCast) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const auto module = std::make_shared<Module>();
    const auto count = module->register_buffer("count", torch::full({1}, 16777217, torch::kLong));
    const auto mask = module->register_buffer("mask", torch::ones({2}, torch::kBool));
    const auto scale = module->register_buffer("scale", torch::ones({2}, torch::kDouble));
    module->to(device, torch::kFloat);
    module->to(torch::kFloat);
    EXPECT_EQ(count.scalar_type(), torch::kLong);
    EXPECT_EQ(count.item<int64_t>(), 16777217);
    EXPECT_EQ(mask.scalar_type(), torch::kBool);
    EXPECT_EQ(scale.scalar_type(), torch::kFloat);
    for (const torch::Tensor& buffer : {count, mask, scale}) EXPECT_EQ(buffer.device(), device);
  }
}

TEST(Devices, D3ScopesNestAndNoiseFollowsItsOperand) {
  for (const torch::Device a : test::devices()) {
    SCOPED_TRACE(a.str());
    const torch::Device b = test::devices().at(a.is_cpu() ? 1 : 0);
    Rng rng(1);
    const DeviceScope outer(a);
    const torch::Tensor loc = torch::zeros({3}, default_options());
    {
      const DeviceScope middle(b);
      const auto leave_by_throwing = [&] {
        const DeviceScope inner(a);
        throw std::runtime_error("left " + default_device().str());
      };
      EXPECT_TRUE(test::throws(leave_by_throwing, {"left " + a.str()}));
      EXPECT_EQ(default_device(), b);
      EXPECT_EQ(wick::normal(0.0, 1.0, {3}, rng).device(), b);
      EXPECT_EQ(wick::normal(loc, 1.0, rng).device(), a);
    }
    EXPECT_EQ(default_device(), a);
  }
  EXPECT_TRUE(default_device().is_cpu());
}

TEST(Devices, D4LoadersTakeEverySpelling) {
  const test::TempDir folder;
  const auto checkpoint = folder / "checkpoint.safetensors", file = folder / "policy.safetensors";
  Rng rng(1);
  const auto network = mlp({.in = 3, .out = 2, .hidden = {4}}, rng);
  const auto policy = q_actor(network);
  Adam adam(network->layers()[0]->parameters());
  descend_once(*network->layers()[0], adam);
  State state;
  state.add("policy", *policy);
  state.add("adam", adam);
  save_checkpoint(checkpoint, Safetensors{state.tensors(), {}});
  save_policy(file, *policy, EnvSpec{Spec::unbounded({3}), Spec::categorical(2)});

  const auto expect_loads = [&](const auto& spelling, torch::Device device) {
    SCOPED_TRACE(device.str());
    const NamedTensors loaded = load_checkpoint(checkpoint, spelling).tensors;
    const NamedTensors weights = state_dict(*Policy::load(file, spelling));
    EXPECT_TRUE(test::all_close(loaded, state.tensors(), 0));
    EXPECT_TRUE(test::all_close(weights, state_dict(*policy), 0));
    for (const auto& entry : loaded) EXPECT_EQ(entry.second.device(), device) << entry.first;
    for (const auto& entry : weights) EXPECT_EQ(entry.second.device(), device) << entry.first;
  };
  for (const torch::Device device : test::devices()) {
    if (device.is_mps()) continue;  // It has no float64, which an optimizer's options are.
    const std::string kind = c10::DeviceTypeName(device.type(), true);
    expect_loads(kind.c_str(), device);
    expect_loads(kind + ":0", device);
    expect_loads(torch::Device(device.type()), device);
  }
  EXPECT_TRUE(test::throws([&] { load_checkpoint(checkpoint, "cdua"); }, {"cdua"}));
  EXPECT_TRUE(test::throws([&] { Policy::load(file, "cdua"); }, {"cdua"}));
}

TEST(PartsOnDevices, SamplersTakeEveryMixOfOperands) {
  Rng reference(5);
  const torch::Tensor bell = 1 + 3 * normal_like(torch::zeros({4}), reference);
  const torch::Tensor flat = 1 + 2 * uniform_like(torch::zeros({4}), reference);
  for (const torch::Device device : test::devices()) {
    // A number, a lone number on the CPU, and one number or four on the device.
    const auto forms = [&](double value) {
      const torch::Tensor one = torch::full({}, value, torch::kFloat);
      return std::vector<Operand>{value, one, one.to(device), one.repeat({4}).to(device)};
    };
    const std::vector<Operand> ones = forms(1), threes = forms(3);
    for (size_t i = 0; i < 4; ++i) {
      for (size_t j = 0; j < 4; ++j) {
        SCOPED_TRACE(c10::str(device, ", forms ", i, " and ", j));
        Rng rng(5);
        const torch::Tensor x = wick::normal(ones[i], threes[j], {4}, rng);
        const torch::Tensor y = wick::uniform(ones[i], threes[j], {4}, rng);
        EXPECT_TRUE(test::close(x, bell));
        EXPECT_TRUE(test::close(y, flat));
        EXPECT_EQ(x.device(), (i > 1 || j > 1) ? device : torch::Device(torch::kCPU));
        EXPECT_EQ(y.device(), x.device());
      }
    }
  }
  Rng rng(5);
  const torch::Tensor on_sim = bell.to(test::devices().at(1));
  EXPECT_TRUE(
      test::throws([&] { wick::normal(on_sim, flat, rng); }, {on_sim.device().str(), "cpu"}));
}

TEST(PartsOnDevices, SpecsMakeTensorsOnTheDefaultDevice) {
  expect_same_everywhere([](torch::Device device) {
    const DeviceScope scope(device);
    Rng rng(1);
    NamedTensors all;
    for (const Spec& spec :
         {Spec::bounded({2}, -1.0, 3.0), Spec::unbounded({2}), Spec::categorical(3),
          Spec::one_hot(3), Spec::multi_categorical({2, 3})}) {
      const std::string name = std::to_string(all.size());
      all["random " + name] = spec.rand({5}, rng);
      all["zero " + name] = spec.zero({5});
    }
    return all;
  });
}

TEST(PartsOnDevices, DistributionsAgreeWithTheCpu) {
  expect_same_everywhere([](torch::Device device) {
    Rng rng(1);
    const torch::Tensor a = normal_like(torch::zeros({4, 3}), rng).to(device), b = a.cos();
    const torch::Tensor mask = torch::eye(4, 3).eq(0).to(device), scale = b.sigmoid();
    NamedTensors all;
    const auto add = [&](const std::string& name, const Distribution& p, const Distribution& q) {
      const torch::Tensor action = p.sample(rng);
      all[name + " sample"] = action;
      all[name + " log_prob"] = p.log_prob(action);
      all[name + " rsample"] = p.rsample(p.noise(rng)).log_prob;
      all[name + " mode"] = p.mode();
      all[name + " kl"] = p.kl(q).value();
      if (const auto entropy = p.entropy()) all[name + " entropy"] = *entropy;
    };
    add("categorical", Categorical(a, mask), Categorical(b, mask));
    add("one-hot", OneHotCategorical(a), OneHotCategorical(b));
    add("normal", Normal(a, scale), Normal(b, 2 * scale));
    add("tanh-normal", TanhNormal(a, scale, -2.0, 3.0), TanhNormal(b, scale, -2.0, 3.0));
    return all;
  });
}

TEST(PartsOnDevices, ExplorationAgreesWithTheCpu) {
  for (const bool moved : {false, true}) {
    SCOPED_TRACE(moved ? "moved there" : "built there");
    expect_same_everywhere([&](torch::Device device) {
      const DeviceScope scope(moved ? torch::Device(torch::kCPU) : device);
      const torch::NoGradGuard no_grad;
      Rng rng(1);
      const Spec choice = Spec::categorical(3), push = Spec::bounded({3}, -1.0, 2.0);
      const auto net = [&](double sigma) {
        return mlp({.in = 2, .out = 3, .hidden = {4}, .noisy_sigma = sigma}, rng);
      };
      const EpsilonGreedyOptions half{.epsilon = {.start = 0.5, .end = 0.5}};
      const std::vector<std::shared_ptr<Policy>> explorers = {
          std::make_shared<EpsilonGreedy>(q_actor(net(0)), choice, half),
          std::make_shared<GaussianNoise>(deterministic_actor(net(0), push), push),
          std::make_shared<OrnsteinUhlenbeckNoise>(deterministic_actor(net(0), push), push,
                                                   OrnsteinUhlenbeckOptions{.num_envs = 8}),
          std::make_shared<NoisyExploration>(deterministic_actor(net(0.5), push)),
          std::make_shared<RandomPolicy>(choice),
          std::make_shared<RandomPolicy>(push)};
      const TensorDict step({{"observation", normal_like(torch::zeros({8, 2}), rng)},
                             {"action_mask", torch::eye(8, 3).eq(0)},
                             {"is_init", torch::eye(8, 1).eq(1)}},
                            {8});
      NamedTensors all;
      for (size_t i = 0; i < explorers.size(); ++i) {
        if (moved) explorers[i]->to(device);
        explorers[i]->explore(step.to(device), rng);
        all[std::to_string(i)] = explorers[i]->explore(step.to(device), rng).at("action");
      }
      return all;
    });
  }
}

TEST(PartsOnDevices, OptimizerStateFollowsAMovedParameter) {
  const std::vector<OptimizerOptions> kinds = {
      AdamOptions{.lr = 0.1}, AdamOptions{.lr = 0.1, .weight_decay = 0.1, .amsgrad = true},
      AdamWOptions{.lr = 0.1}, RMSpropOptions{.momentum = 0.5, .centered = true},
      SGDOptions{.lr = 0.01, .momentum = 0.9, .nesterov = true}};
  for (const OptimizerOptions& kind : kinds) {
    SCOPED_TRACE(kind.index());
    expect_same_everywhere([&](torch::Device device) {
      Rng rng(1);
      Linear layer(3, 2, rng);
      const auto optimizer = make_optimizer(layer.parameters(), kind);
      descend_once(layer, *optimizer);
      layer.to(device);
      for (int i = 0; i < 2; ++i) descend_once(layer, *optimizer);
      NamedTensors all = state_dict(layer);
      for (const auto& entry : state_dict(*optimizer)) {
        if (entry.first.starts_with("0.") || entry.first.starts_with("1.")) all.insert(entry);
      }
      EXPECT_GT(all.size(), 2U);
      return all;
    });
  }
}

TEST(PartsOnDevices, C1LoadedOptimizerStateIsACopyBesideItsParameter) {
  for (const torch::Device from : test::devices()) {
    for (const torch::Device to : test::devices()) {
      SCOPED_TRACE(from.str() + " to " + to.str());
      const torch::Tensor v = torch::ones({1}).to(from).set_requires_grad(true);
      const torch::Tensor w = torch::full({1}, 0.9).to(to).set_requires_grad(true);
      Adam second(std::vector<torch::Tensor>{w}, {.lr = 0.5});
      {
        Adam first(std::vector<torch::Tensor>{v}, {.lr = 0.1});
        v.mutable_grad() = torch::ones({1}).to(from);
        first.step();
        EXPECT_TRUE(test::close(v, {0.9}));
        const NamedTensors saved = state_dict(first);
        for (int i = 0; i < 2; ++i) load_state_dict(second, saved);
        first.step();
        for (const auto& entry : saved) entry.second.fill_(7);
      }
      const NamedTensors state = state_dict(second);
      EXPECT_DOUBLE_EQ(second.lr(), 0.1);
      EXPECT_TRUE(test::close(state.at("steps"), {1.0}));
      EXPECT_TRUE(test::close(state.at("0.exp_avg"), {0.1}));
      EXPECT_TRUE(test::close(state.at("0.exp_avg_sq"), {0.001}));
      EXPECT_EQ(state.at("0.exp_avg").device(), to);
      EXPECT_EQ(state.at("0.exp_avg_sq").device(), to);
      w.mutable_grad() = torch::full({1}, -1.0).to(to);
      second.step();
      EXPECT_TRUE(test::close(w, {0.905263}));
    }
  }
}

TEST(PartsOnDevices, C2ASharedWeightStepsOnceAndStaysSharedInAClone) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const auto shared = std::make_shared<Linear>(torch::ones({1, 1}), torch::zeros({1}));
    const auto actor = categorical_actor(shared);
    const auto critic = value_critic(shared);
    A2CLoss loss(actor, critic);
    loss.to(device);
    EXPECT_EQ(loss.trainable_parameters().size(), 2U);  // The weight and the bias.
    SGD sgd(loss.parameters(), {.lr = 0.1});
    (0.5 * actor->parameters()[0] + 0.5 * critic->parameters()[0]).sum().backward();
    sgd.step();
    EXPECT_TRUE(test::close(shared->weight(), {0.9}));

    Cloner cloner;
    const torch::Tensor copy = cloner(actor)->parameters()[0];
    EXPECT_TRUE(copy.is_same(cloner(critic)->parameters()[0]));
    EXPECT_EQ(copy.device(), device);
    shared->weight().detach().fill_(5);
    EXPECT_TRUE(test::close(copy, {0.9}));
  }
}

/// Of 2 × 32 steps, given from `source`, it holds the last 50.
ReplayBuffer wrapped_replay(ReplayOptions options, torch::Device storage, torch::Device source) {
  options.capacity = 50;
  options.device = Device(storage);
  ReplayBuffer replay(options);
  Collector collector(make_envs<test::Wander>({.num_envs = 2}),
                      std::make_shared<RandomPolicy>(Spec::categorical(3)), {.steps = 16});
  for (int i = 0; i < 2; ++i) replay.extend(collector.collect().to(source));
  return replay;
}

TEST(PartsOnDevices, ReplayDrawsTheSameFromStorageAnywhere) {
  const std::vector<ReplayOptions> kinds = {ReplayOptions(), ReplayOptions{.n_step = 3},
                                            ReplayOptions{.priority = PriorityOptions()}};
  for (const ReplayOptions& kind : kinds) {
    NamedTensors expected;
    for (const torch::Device storage : test::devices()) {
      for (const torch::Device source : test::devices()) {
        SCOPED_TRACE(c10::str("kind ", &kind - kinds.data(), ", ", source, " to ", storage));
        ReplayBuffer replay = wrapped_replay(kind, storage, source);
        replay.sample(8);
        replay.update_priorities(torch::arange(8.0).to(source));
        NamedTensors all;
        const auto draw = [&] {
          for (const auto& [key, leaf] : replay.sample(16)) all[key.str()] = leaf;
          for (const auto& [key, leaf] : replay.sample_slices(4, 3))
            all["slice " + key.str()] = leaf;
        };
        EXPECT_EQ(test::traffic_of(draw).waits, 0);
        if (expected.empty()) expected = all;
        EXPECT_TRUE(test::all_close(all, expected));
        for (const auto& [name, leaf] : all) EXPECT_EQ(leaf.device(), storage) << name;
      }
    }
  }
}

TEST(PartsOnDevices, UpdatingPrioritiesCostsOneRead) {
  const torch::Device sim = test::devices().at(1);
  ReplayBuffer replay = wrapped_replay({.priority = PriorityOptions()}, sim, sim);
  const auto update = [&] { replay.update_priorities(replay.sample(8).at("next.reward")); };
  EXPECT_EQ(test::traffic_of(update).waits, 1);
}

}  // namespace
}  // namespace wick
