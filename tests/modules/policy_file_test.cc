#include <wick/modules/policy_file.h>

#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <limits>

namespace wick {
namespace {

EnvSpec filed_spec() { return {Spec::unbounded({3}), Spec::categorical(2)}; }

TensorDict filed_steps() {
  Rng rng(7);
  return TensorDict({{"observation", 3 * normal_like(torch::zeros({32, 3}), rng)}}, {32});
}

std::shared_ptr<CategoricalActor> filed_actor(uint64_t seed) {
  Rng rng(seed);
  return categorical_actor(mlp({.in = 3, .out = 2, .hidden = {8}}, rng));
}

/// Each built-in actor, and each built-in kind of network.
std::map<std::string, std::shared_ptr<NetworkPolicy>> policies_to_file() {
  Rng rng(1);
  const auto net = [&](int64_t out, Activation activation = Activation::kTanh, double sigma = 0) {
    return mlp({.in = 3, .out = out, .hidden = {8}, .activation = activation, .noisy_sigma = sigma},
               rng);
  };
  const Spec push = Spec::bounded({2}, -0.25, 3.0);
  std::map<std::string, std::shared_ptr<NetworkPolicy>> all;
  all["categorical"] = categorical_actor(net(4));
  all["one-hot, renamed"] =
      categorical_actor(net(4, Activation::kRelu), {.one_hot = true, .keys = {.action = "move"}});
  all["normal"] = normal_actor(net(2, Activation::kElu), push, {.initial_std = 0.3});
  all["unbounded normal"] = normal_actor(net(2, Activation::kSilu), Spec::unbounded({2}));
  all["tanh-normal"] = tanh_normal_actor(net(4), push, {.initial_std = 0.5, .min_std = 0.1});
  all["deterministic"] = deterministic_actor(net(2, Activation::kGelu), push);
  all["Q"] = q_actor(net(4), {.one_hot = true});
  all["quantile"] = quantile_q_actor(net(12), {.quantiles = 3});
  const auto value = net(5, Activation::kRelu, 0.5), advantage = net(20, Activation::kRelu, 0.5);
  all["noisy dueling C51"] =
      distributional_q_actor(dueling(value, advantage), {.atoms = 5, .v_min = -1, .v_max = 7});

  const auto normalizer = std::make_shared<Normalizer>(3, 1.5);
  normalizer->update(filed_steps().at("observation") + 1);
  const auto trunk = mlp({.in = 3, .out = 3, .hidden = {}, .activate_last = true}, rng);
  all["normalizer and trunk"] = deterministic_actor(
      sequence({keyed(normalizer, {"observation"}, {"scaled"}),
                keyed(trunk, {"scaled"}, {"features"}), keyed(net(2), {"features"}, {"output"})}),
      push);
  return all;
}

TEST(PolicyFile, ALoadedPolicyActsAsTheOriginal) {
  const test::TempDir temp;
  const auto path = temp / "policy.safetensors";
  const TensorDict steps = filed_steps();
  for (const auto& entry : policies_to_file()) {
    NetworkPolicy& original = *entry.second;
    save_policy(path, original, filed_spec());
    original.eval();
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(entry.first + " on " + device.str());
      const auto loaded = std::dynamic_pointer_cast<NetworkPolicy>(Policy::load(path, device));
      ASSERT_TRUE(loaded != nullptr);
      const TensorDict there = steps.to(device);
      const Key& key = original.action_key();
      const torch::Tensor action = loaded->act(there).at(key);
      EXPECT_EQ(action.device(), device);
      EXPECT_TRUE(test::close(action, original.act(steps).at(key), 1e-4));
      EXPECT_TRUE(
          test::close(loaded->network()->output(there), original.network()->output(steps), 1e-4));
      Rng first(2), second(2);
      EXPECT_TRUE(test::close(loaded->explore(there, first).at(key),
                              original.explore(steps, second).at(key), 1e-4));
      EXPECT_TRUE(test::all_close(state_dict(*loaded), state_dict(original), 0));
    }
  }
}

TEST(PolicyFile, KeepsTheSpecsEvenWithInfiniteBounds) {
  constexpr float kOpen = std::numeric_limits<float>::infinity();
  const std::vector<float> low = {-kOpen, -0.1F, -kOpen}, high = {kOpen, kOpen, 4.8F};
  CompositeSpec observation(Spec::bounded({3}, low, high));
  observation.set("camera.pixels", Spec::bounded({2, 2}, 0.0, 255.0, torch::kByte));
  observation.set("action_mask", Spec::unbounded({2}, torch::kBool));
  const test::TempDir temp;
  for (const Spec& action : {Spec::categorical(2), Spec::one_hot(2),
                             Spec::multi_categorical({2, 3}), Spec::bounded({3}, low, high)}) {
    save_policy(temp / "policy.safetensors", *filed_actor(1), EnvSpec{observation, action, 77});
    const EnvSpec loaded = load_policy_spec(temp / "policy.safetensors");
    EXPECT_TRUE(loaded.observation == observation) << loaded.observation;
    EXPECT_TRUE(loaded.action == action) << loaded.action;
    EXPECT_EQ(loaded.max_episode_steps, 77);
  }
}

struct HomeMadeNet : torch::nn::Module {
  explicit HomeMadeNet(double start)
      : gain(register_parameter("gain", torch::full({3}, start, torch::kFloat))) {}
  torch::Tensor forward(const torch::Tensor& input) const { return gain * input; }
  torch::Tensor gain;
};

TEST(PolicyFile, ACustomModuleIsRefusedByNameButItsWeightsLoad) {
  const test::TempDir temp;
  const auto path = temp / "policy.safetensors";
  save_policy(path, *q_actor(std::make_shared<HomeMadeNet>(2.0)), filed_spec());
  EXPECT_TRUE(test::throws([&] { Policy::load(path); },
                           {"policy.safetensors", "HomeMadeNet", "load_weights"}));
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const auto network = std::make_shared<HomeMadeNet>(0.0);
    const auto policy = q_actor(network);
    policy->to(device);
    load_weights(*policy, path);
    EXPECT_EQ(network->gain.device(), device);
    EXPECT_TRUE(test::close(network->gain, {2.0, 2.0, 2.0}));
  }
}

TEST(PolicyFile, AnMLPOfMixedLayersIsNotTakenForAPlainOne) {
  const test::TempDir temp;
  Rng rng(1);
  const std::vector<std::shared_ptr<Linear>> layers = {
      std::make_shared<Linear>(1, 4, rng),
      std::make_shared<NoisyLinear>(Linear(4, 2, rng), 0.5, rng)};
  save_policy(temp / "policy", *q_actor(std::make_shared<MLP>(layers, Activation::kRelu)),
              {Spec::unbounded({1}), Spec::categorical(2)});
  EXPECT_TRUE(test::throws([&] { Policy::load(temp / "policy"); }, {"load_weights"}));
}

TEST(PolicyFile, ADescriptionThatClaimsHugeSizesIsRefused) {
  const test::TempDir temp;
  save_policy(temp / "good.safetensors", *filed_actor(1), filed_spec());
  const std::string honest = "[3,8,2]";
  for (const char* claim : {"[3,4000000000000,2]", "[4294967296,4294967296,2]", "[3,-8,2]"}) {
    SCOPED_TRACE(claim);
    Safetensors file = load_safetensors(temp / "good.safetensors");
    file.metadata.erase("wick.crc32c");
    std::string& description = file.metadata.at("wick.architecture");
    ASSERT_NE(description.find(honest), std::string::npos) << description;
    description.replace(description.find(honest), honest.size(), claim);
    save_safetensors(temp / "huge.safetensors", file);
    EXPECT_TRUE(test::throws([&] { Policy::load(temp / "huge.safetensors"); },
                             {"huge.safetensors", "more weights than it has"}));
  }
}

TEST(PolicyFile, HalfPrecisionFilesLoadAsFloat32) {
  const test::TempDir temp;
  save_policy(temp / "full.safetensors", *filed_actor(1), filed_spec());
  for (const torch::Dtype dtype : {torch::kHalf, torch::kBFloat16}) {
    Safetensors file = load_safetensors(temp / "full.safetensors");
    file.metadata.erase("wick.crc32c");
    for (auto& entry : file.tensors) entry.second = entry.second.to(dtype);
    save_safetensors(temp / "policy.safetensors", file);
    save_safetensors(temp / "weights.safetensors", Safetensors{file.tensors, {}});
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(c10::str(dtype, " on ", device));
      const std::shared_ptr<Policy> built = filed_actor(2);
      built->to(device);
      load_weights(*built, temp / "weights.safetensors");
      for (const auto& policy : {built, Policy::load(temp / "policy.safetensors", device)}) {
        EXPECT_TRUE(test::all_close(state_dict(*policy), file.tensors, 0));
        for (const torch::Tensor& weight : policy->parameters()) {
          EXPECT_EQ(weight.scalar_type(), torch::kFloat);
          EXPECT_EQ(weight.device(), device);
        }
      }
    }
  }
}

}  // namespace
}  // namespace wick
