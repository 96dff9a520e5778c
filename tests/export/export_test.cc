// What is refused, and what the text says. tests/scripts/test_export.py runs the exported files.
#include <wick/export/export.h>
#include <wick/version.h>

#include <tests/export/own_policies.h>
#include <tests/support/devices.h>
#include <tests/support/testing.h>
#include <wick/export/detail/c_text.h>
#include <wick/export/detail/obstacle.h>
#include <wick/wick.h>

#include <ATen/CPUGeneratorImpl.h>
#include <gmock/gmock.h>

#include <bit>
#include <cstdlib>
#include <limits>

namespace wick {
namespace {

EnvSpec exported_spec() { return {Spec::unbounded({3}), Spec::categorical(2)}; }

std::shared_ptr<MLP> exported_network(double noisy_sigma = 0) {
  Rng rng(1);
  return mlp({.in = 3, .out = 2, .hidden = {4}, .noisy_sigma = noisy_sigma}, rng);
}

std::string header_of(const Policy& policy, const EnvSpec& spec = exported_spec()) {
  const test::TempDir temp;
  export_c_header(temp / "policy.h", policy, spec);
  return test::read_file(temp / "policy.h");
}

void expect_refusal(const Policy& policy, const EnvSpec& spec, std::string_view part) {
  const test::TempDir temp;
  const auto path = temp / "refused";
  EXPECT_TRUE(test::throws([&] { export_c_header(path, policy, spec); }, {part}));
#if WICK_HAS_ONNX
  EXPECT_TRUE(test::throws([&] { export_onnx(path, policy, spec); }, {part}));
#endif
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_THAT(detail::export_obstacle(policy, spec).value_or(""), testing::HasSubstr(part));
}

// test_export.py names a folder for the files, and runs them on the inputs.
TEST(Export, WritesAUsersOwnPolicies) {
  const test::TempDir temp;
  const char* named = std::getenv("WICK_EXPORTS");
  const std::filesystem::path folder = named ? named : temp / ".";
  for (const auto& [name, policy, spec] : test::own_policies()) {
    SCOPED_TRACE(name);
    ASSERT_EQ(detail::export_obstacle(*policy, spec), std::nullopt);
    export_c_header(folder / (name + ".h"), *policy, spec);
#if WICK_HAS_ONNX
    export_onnx(folder / (name + ".onnx"), *policy, spec);
#endif
    Rng rng(1);
    TensorDict step =
        spec.observation.rand({200}, rng).update(policy->state_spec().rand({200}, rng));
    if (const torch::Tensor* mask = step.find("action_mask")) mask->select(1, 2).fill_(true);
    const torch::NoGradGuard no_grad;
    policy->eval();
    Safetensors example;
    for (const auto& [key, value] : step.update(policy->act(step)))
      example.tensors.emplace(key.str(), value.contiguous());
    save_safetensors(folder / (name + ".safetensors"), example);
  }
}

TEST(Export, NamesWhatItCannotWrite) {
  Rng rng(1);
  int calls = 0;
  const auto copied = [](const torch::Tensor& x) {
    const torch::Tensor copy = torch::zeros(x.sizes());
    std::copy_n(x.data_ptr<float>(), x.numel(), copy.data_ptr<float>());
    return copy;
  };
  using X = const torch::Tensor&;
  const std::pair<const char*, std::function<torch::Tensor(X)>> cases[] = {
      {"aten::sort", [](X x) { return std::get<0>(x.sort()); }},
      {"aten::lgamma", [](X x) { return x.tanh().lgamma().relu(); }},
      {"ceil_mode",
       [](X x) { return torch::avg_pool2d(x.view({-1, 1, 1, 3}), {1, 2}, {}, 0, true); }},
      {"item()", [](X x) { return x * x.max().item<float>(); }},
      {"draws random numbers, with aten::randn_like", [](X x) { return torch::randn_like(x); }},
      {"draws random numbers", [&](X x) { return x + normal(0.0, 1.0, x.sizes(), rng); }},
      {"each row", [](X x) { return x - x.mean(0); }},
      {"each row", [](X x) { return x + x[0]; }},
      {"each row", [](X x) { return x.mm(x.t()).mm(x); }},
      {"each row", [](X x) { return x + torch::arange(x.size(0)).unsqueeze(1); }},
      {"each row", copied},
      {"changes from call to call", [](X x) { return x / x.size(0); }},
      {"changes from call to call", [&](X x) { return x + ++calls; }},
  };
  const torch::Tensor generator = at::detail::getDefaultCPUGenerator().get_state();
  for (const auto& [part, formula] : cases) {
    SCOPED_TRACE(part);
    const auto act = [of = formula](const TensorDict& step) { return of(step.at("observation")); };
    expect_refusal(test::FormulaPolicy(act), {Spec::unbounded({3}), Spec::unbounded({3})}, part);
  }
  EXPECT_TRUE(rng == Rng(1));
  EXPECT_TRUE(generator.equal(at::detail::getDefaultCPUGenerator().get_state()));
  expect_refusal(RandomPolicy(exported_spec().action), exported_spec(), "RandomPolicy");
}

TEST(Export, IgnoresOperatorsThatDoNotDecideTheAction) {
  const test::FormulaPolicy policy([](const TensorDict& step) {
    const torch::Tensor& x = step.at("observation");
    check_all(x.lgamma().mean() < 1e30, "Too large.");
    return x.narrow(1, 0, 2).argmax(1);
  });
  EXPECT_EQ(detail::export_obstacle(policy, exported_spec()), std::nullopt);
}

struct CountingNetwork : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& x) { return x.narrow(1, 0, 2) * calls.add_(1); }
  torch::Tensor calls = register_buffer("calls", torch::zeros({}));
};

TEST(Export, RefusesAPolicyThatWritesToItself) {
  const auto network = std::make_shared<CountingNetwork>();
  expect_refusal(*q_actor(network), exported_spec(), "changes a weight or a buffer");
  EXPECT_EQ(network->calls.item<float>(), 0);
}

struct SummingNetwork : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& x) {
    if (!sum.defined() || sum.size(0) != x.size(0)) sum = torch::zeros({x.size(0), 2});
    return sum = sum + x.narrow(1, 0, 2);
  }
  torch::Tensor sum;
};

TEST(Export, RefusesMemoryThatIsKeptInAMember) {
  expect_refusal(*q_actor(std::make_shared<SummingNetwork>()), exported_spec(), "state_spec()");
}

TEST(Export, LeavesThePolicyAsItWas) {
  for (const torch::Device device : test::devices()) {
    const auto network = std::make_shared<test::ResidualNetwork>(3, 2);
    const auto actor = q_actor(network);
    actor->to(device, device.is_cpu() ? torch::kDouble : torch::kFloat);
    network->children().back()->eval();
    const auto describe = [&] {
      std::vector<std::string> all;
      for (const auto& part : actor->modules()) all.push_back(c10::str(part->is_training()));
      for (const torch::Tensor& weight : actor->parameters())
        all.push_back(
            c10::str(weight.data_ptr(), weight.options(), weight.requires_grad(), weight));
      return all;
    };
    const std::vector<std::string> before = describe();
    header_of(*actor);
    EXPECT_TRUE(detail::export_obstacle(*actor, {Spec::unbounded({4}), Spec::categorical(2)}));
    EXPECT_EQ(describe(), before) << device;
  }
}

TEST(Export, WorksInInferenceMode) {
  const std::string expected = header_of(*q_actor(exported_network()));
  const auto ordinary = q_actor(exported_network());
  const c10::InferenceMode inference;
  EXPECT_EQ(header_of(*ordinary), expected);
  EXPECT_EQ(header_of(*q_actor(exported_network())), expected);
}

TEST(Export, AHeaderUsesItsArraysAgain) {
  Rng rng(1);
  const auto deep = q_actor(mlp({.in = 3, .out = 2, .hidden = {64, 64, 64, 64}}, rng));
  EXPECT_THAT(header_of(*deep), testing::HasSubstr("take 520 bytes of stack"));
}

TEST(Export, RefusesSpecsThatDoNotFit) {
  const auto actor = q_actor(exported_network());
  const auto refuses = [&](const Key& key, const Spec& leaf, std::string_view part) {
    EnvSpec spec = exported_spec();
    spec.observation.set(key, leaf);
    expect_refusal(*actor, spec, part);
  };
  refuses("observation", Spec::unbounded({4}), "takes 3 features");
  refuses("observation", Spec::unbounded({2, 3}), "shape [2], and the spec's action is");
  refuses("observation", Spec::unbounded({3}, torch::kHalf), "Half");
  refuses("action_mask", Spec::unbounded({2}), "bool of shape [2]");
  refuses("action_mask", Spec::unbounded({3}, torch::kBool), "bool of shape [2]");
  expect_refusal(*q_actor(exported_network(), {.keys = {.inputs = Keys{Key("speed")}}}),
                 exported_spec(), "\"speed\"");
  expect_refusal(*tanh_normal_actor(exported_network(), Spec::bounded({2}, -1.0, 1.0)),
                 exported_spec(), "must give 4 numbers");
}

TEST(Export, RefusesEncodersAndChoicesThatDoNotFit) {
  const auto flattening = [](const Spec& leaf) {
    return q_actor(sequence({keyed(std::make_shared<Flatten>(leaf), {"observation"}, {"flat"}),
                             keyed(exported_network(), {"flat"}, {"output"})}));
  };
  const EnvSpec spec = exported_spec();
  expect_refusal(*flattening(Spec::unbounded({3, 1})), spec, "of shape [3, 1]");
  expect_refusal(*multi_categorical_actor(exported_network(), Spec::multi_categorical({2, 3})),
                 spec, "need 5 logits");
  Rng rng(1);
  expect_refusal(*q_actor(recurrent({.in = 4, .size = 2}, rng)), spec, "takes 4 features");
}

TEST(Export, StateComesLastAndIsFloat32) {
  Rng rng(1);
  const auto actor = q_actor(recurrent({.cell = Cell::kLSTM, .in = 3, .size = 2}, rng));
  actor->to(torch::kDouble);
  const std::string header = header_of(EpsilonGreedy(actor, Spec::categorical(2)));
  EXPECT_THAT(header, testing::HasSubstr("#define POLICY_RECURRENT_STATE_SIZE 4 "));
  EXPECT_THAT(header,
              testing::HasSubstr("(const float* in_observation, const float* in_recurrent_state, "
                                 "int* out_action, float* out_next_recurrent_state)"));
}

TEST(Export, RefusesWeightsThatAreNotFinite) {
  const auto network = exported_network();
  network->layers().back()->bias().detach().fill_(std::numeric_limits<double>::quiet_NaN());
  expect_refusal(*q_actor(network), exported_spec(), "2.bias");
}

TEST(Export, RefusesAPrefixThatIsNoIdentifier) {
  const test::TempDir temp;
  const auto path = temp / "policy.h";
  const auto actor = q_actor(exported_network());
  for (const char* prefix : {"", "2fast", "my-policy", "a b", "x\n", "é", "x;int y"}) {
    const CHeaderOptions options = {.prefix = prefix};
    EXPECT_TRUE(test::throws([&] { export_c_header(path, *actor, exported_spec(), options); },
                             {"not a C identifier"}))
        << prefix;
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Export, OnnxSaysWhyItCannotWrite) {
  const test::TempDir temp;
  const auto actor = q_actor(exported_network(), {.keys = {.action = "observation"}});
  const auto write = [&] { export_onnx(temp / "policy.onnx", *actor, exported_spec()); };
#if WICK_HAS_ONNX
  EXPECT_TRUE(test::throws(write, {"two are called \"observation\""}));
#else
  EXPECT_TRUE(test::throws(write, {"without ONNX"}));
#endif
}

TEST(Export, IsTheSameFromEveryDeviceAndType) {
  const std::string expected = header_of(*q_actor(exported_network()));
  for (const torch::Device device : test::devices()) {
    const auto actor = q_actor(exported_network());
    actor->to(device);
    EXPECT_EQ(header_of(*actor), expected) << device;
  }
  const auto actor = q_actor(exported_network());
  actor->to(torch::kDouble);
  EXPECT_EQ(header_of(*actor), expected);
}

TEST(Export, LeavesOutNoiseAndExploration) {
  const std::string expected = header_of(*q_actor(exported_network()));
  const auto noisy = q_actor(exported_network(0.5));
  ASSERT_TRUE(noisy->is_training());
  EXPECT_EQ(header_of(*noisy), expected);
  EXPECT_EQ(
      header_of(EpsilonGreedy(std::make_shared<NoisyExploration>(noisy), Spec::categorical(2))),
      expected);
}

TEST(Export, TakesOnlyTheObservationsThatDecideTheAction) {
  EnvSpec spec = exported_spec();
  spec.observation.set("picture", Spec::unbounded({8, 8}, torch::kHalf));
  spec.observation.set("spare", Spec::unbounded({3}));
  spec.observation.set("action_mask", Spec::unbounded({2}, torch::kBool));
  const auto network = sequence({keyed(exported_network(), {"spare"}, {"unused"}),
                                 keyed(exported_network(), {"observation"}, {"output"})});
  EXPECT_THAT(header_of(*q_actor(network), spec),
              testing::HasSubstr("policy_act(const float* in_observation, "
                                 "const unsigned char* in_action_mask, int* out_action)"));
  EXPECT_THAT(header_of(*normal_actor(network, Spec::unbounded({2})), spec),
              testing::HasSubstr("policy_act(const float* in_observation, float* out_action)"));
}

TEST(CText, FloatsReadBackExactly) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> numbers = {0.0F,
                                -0.0F,
                                0.1F,
                                Limits::max(),
                                Limits::lowest(),
                                Limits::denorm_min(),
                                Limits::infinity(),
                                -Limits::infinity()};
  Rng rng(1);
  while (numbers.size() < 10'000) {
    const auto number = std::bit_cast<float>(static_cast<uint32_t>(rng.bits()));
    if (!std::isnan(number)) numbers.push_back(number);
  }
  for (const float number : numbers) {
    const std::string literal = detail::ir::c_float(number);
    ASSERT_EQ(std::bit_cast<uint32_t>(std::strtof(literal.c_str(), nullptr)),
              std::bit_cast<uint32_t>(number))
        << literal;
  }
  EXPECT_EQ(detail::ir::c_float(2), "2e+00f");
}

TEST(CText, KeysBecomeWordsAndEscapedQuotations) {
  struct Case {
    const char *key, *words, *quoted;
  };
  constexpr Case kCases[] = {
      {"arm.Joint 2", "arm_joint_2", R"("arm.Joint 2")"},
      {"*/ x /*", "x", R"("\x2a\x2f x \x2f\x2a")"},
      {"a\\\n\"b", "a_b", R"("a\x5c\x0a\x22b")"},
      {"é", "key", R"("\xc3\xa9")"},
  };
  for (const Case& c : kCases) {
    EXPECT_EQ(detail::ir::c_words(c.key), c.words);
    EXPECT_EQ(detail::ir::c_quoted(c.key), c.quoted);
  }
}

}  // namespace
}  // namespace wick
