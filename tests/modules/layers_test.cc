#include <wick/modules/layers.h>

#include <tests/support/testing.h>
#include <wick/wick.h>

#include <cmath>

namespace wick {
namespace {

struct ScaledOptions {
  int64_t in = 0, out = 0;
  double scale = 1, limit = INFINITY;
  std::optional<int64_t> unused;
  Activation activation = Activation::kTanh;

  Fields fields() {
    return {{"scale", scale, kPositive, ""},
            {"limit", limit, ""},
            {"unused", unused, ""},
            {"activation", activation, activation_names(), ""}};
  }
};

/// Each `kTag` is a class of its own, with a registration of its own.
template <int kTag>
class Scaled final : public Layer<Scaled<kTag>, ScaledOptions> {
 public:
  Scaled(const ScaledOptions& options, Rng& rng)
      : Layer<Scaled, ScaledOptions>(options),
        linear_(this->register_module("linear",
                                      std::make_shared<Linear>(options.in, options.out, rng))) {}

  torch::Tensor forward(const torch::Tensor& x) const {
    const ScaledOptions& options = this->options();
    return (options.scale * activate(linear_->forward(x), options.activation))
        .clamp_max(options.limit);
  }

 private:
  std::shared_ptr<Linear> linear_;
};

class NegatedMLP final : public MLP {
 public:
  using MLP::MLP;
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  torch::Tensor forward(const torch::Tensor& x) const { return -MLP::forward(x); }
};

/// A layer around another, which has no options struct.
class Doubled final : public TensorDictModule {
 public:
  explicit Doubled(const std::shared_ptr<TensorDictModule>& network)
      : TensorDictModule(network->in_keys(), network->out_keys()),
        inner(register_module("inner", network)) {}
  TensorDict forward(TensorDict batch) override {
    return batch.set(out_keys()[0], 2 * inner->output(batch));
  }

  std::shared_ptr<TensorDictModule> inner;
};

class SavedLayer : public testing::Test {
 protected:
  void save(const Network& network) {
    save_policy(path, *deterministic_actor(network, spec.action), spec);
  }
  torch::Tensor loaded_action() const { return Policy::load(path)->act(step).at("action"); }

  test::TempDir folder;
  std::filesystem::path path = folder / "policy.safetensors";
  EnvSpec spec{Spec::unbounded({3}), Spec::bounded({2}, -1, 1)};
  Rng rng{5};
  torch::Tensor input = normal(0.0, 1.0, {4, 3}, rng);
  TensorDict step{{{"observation", input}}, {4}};
};

TEST_F(SavedLayer, LoadsWithItsOptionsUnderANameThatWickAlsoUses) {
  register_layer<Scaled<0>>("mlp");
  register_layer<Scaled<0>>("mlp");
  const auto layer = std::make_shared<Scaled<0>>(
      ScaledOptions{.in = 3, .out = 2, .scale = 0.3, .activation = Activation::kElu}, rng);
  save(layer);
  EXPECT_TRUE(test::close(loaded_action(), layer->forward(input).tanh()));
  EXPECT_TRUE(test::close(clone(layer)->forward(input), layer->forward(input), 0));
}

TEST_F(SavedLayer, MayHoldOthers) {
  register_layer<Doubled>(
      "doubled",
      [](const Doubled& layer, Description& saved) { saved.set_layer("inner", *layer.inner); },
      [](const Description& saved) {
        return std::make_shared<Doubled>(saved.layer("inner").reading({}));
      });
  const auto inner = mlp({.in = 3, .out = 2}, rng);
  save(std::make_shared<Doubled>(keyed(inner, {"observation"}, {"output"})));
  EXPECT_TRUE(test::close(loaded_action(), (2 * inner->forward(input)).tanh()));
}

TEST_F(SavedLayer, ASubclassIsNotTakenForItsBase) {
  save(std::make_shared<NegatedMLP>(MLPOptions{.in = 3, .out = 2}, rng));
  EXPECT_TRUE(
      test::throws([&] { loaded_action(); }, {"NegatedMLP", "not registered", "load_weights"}));
}

TEST_F(SavedLayer, AFileThatThisProgramCannotBuildSaysWhy) {
  register_layer<Scaled<1>>("scaled");
  save(std::make_shared<Scaled<1>>(ScaledOptions{.in = 3, .out = 2, .scale = 0.25}, rng));
  const Safetensors good = load_safetensors(path);
  const auto load_edited = [&](const std::string& from, const std::string& to) {
    Safetensors edited = good;
    std::string& text = edited.metadata["wick.architecture"];
    text.replace(text.find(from), from.size(), to);
    save_safetensors(folder / "edited.safetensors", edited);
    Policy::load(folder / "edited.safetensors");
  };
  EXPECT_TRUE(test::throws([&] { load_edited("\"scaled\"", "\"other\""); },
                           {"\"other\"", "register_layer"}));
  EXPECT_TRUE(test::throws([&] { load_edited("0.25", "-1"); }, {"scale must be above 0"}));
  EXPECT_TRUE(test::throws([&] { load_edited("0.25", "[]"); }, {"malformed"}));
}

/// Its projection is not registered, so no file has it.
class Forgetful final : public Layer<Forgetful, ScaledOptions> {
 public:
  Forgetful(const ScaledOptions& options, Rng& /*rng*/)
      : Layer(options),
        projection_(torch::randn({options.in, options.out})),
        bias_(register_parameter("bias", torch::zeros({options.out}))) {}
  torch::Tensor forward(const torch::Tensor& x) const { return x.matmul(projection_) + bias_; }

 private:
  torch::Tensor projection_, bias_;
};

TEST(RegisterLayer, ARunWarnsOfALayerThatWouldLoadAsAnother) {
  Registry registry;
  registry.add_layer<Forgetful>("forgetful");
  registry.add_layer<Scaled<4>>("whole");
  for (const std::string name : {"forgetful", "whole"}) {
    const test::TempDir folder;
    const Config config = parse_config("total_frames: 1\nloss: {name: dqn}\neval: {episodes: 0}",
                                       {"network.name=" + name});
    AgentSetup setup = make_agent(config, CartPole().spec(), registry);
    setup.run.folder = folder / "run";
    const auto trainer = make_trainer({make_envs<CartPole>()}, std::move(setup));
    std::string notes;
    trainer->on_note = [&](const std::string& line) { notes += line; };
    trainer->train();
    EXPECT_EQ(notes.find("the saved policy") != std::string::npos, name == "forgetful") << notes;
  }
}

TEST(RegisterLayer, RefusesASecondClassOrASecondName) {
  register_layer<Scaled<2>>("first");
  EXPECT_TRUE(
      test::throws([] { register_layer<Scaled<3>>("first"); }, {"\"first\"", "another class"}));
  EXPECT_TRUE(
      test::throws([] { register_layer<Scaled<2>>("second"); }, {"\"second\"", "\"first\""}));
}

}  // namespace
}  // namespace wick
