#include <wick/envs/env_batch.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>

#include <cmath>
#include <set>

namespace wick {
namespace {

TensorDict step_first_choices(BatchedEnv& envs) { return envs.step(test::first_choices(envs)); }

/// Has nested observations of three types, a time limit, and no saved state.
class Camera final : public Env {
 public:
  EnvSpec spec() const override {
    CompositeSpec observation;
    observation.set("sensors.pixels", Spec::unbounded({2, 2}, torch::kUInt8));
    observation.set("sensors.range", Spec::unbounded({1}));
    observation.set("id", Spec::categorical(5));
    return {observation, Spec::categorical(2), 2};
  }
  void reset(const ResetInput& in, EnvOutput& out) override { write(in.index, 0, out); }
  void step(const StepInput& in, EnvOutput& out) override { write(in.index, 200, out); }

 private:
  static void write(int64_t index, int64_t base, EnvOutput& out) {
    int64_t value = base + 10 * index;
    for (uint8_t& pixel : out.observation<uint8_t>("sensors.pixels")) {
      pixel = static_cast<uint8_t>(value++);
    }
    out.observation("sensors.range")[0] = 0.5F;
    out.observation<int64_t>("id")[0] = index;
  }
};

TEST(EnvBatch, TruncatesAtTheTimeLimitOfEachEpisode) {
  const auto envs = make_envs<test::Counter>({.num_envs = 2, .max_episode_steps = 2});
  envs->reset_all();
  EXPECT_TRUE(test::close(step_first_choices(*envs).at("truncated"), {0, 0}));
  EXPECT_TRUE(test::close(envs->reset(torch::arange(2) == 1).at("observation"), {2, 1}));
  const TensorDict next = step_first_choices(*envs);
  EXPECT_TRUE(test::close(next.at("observation"), {3, 2}));
  EXPECT_TRUE(test::close(next.at("truncated"), {1, 0}));
  EXPECT_TRUE(test::close(next.at("terminated"), {0, 0}));
  EXPECT_TRUE(test::throws([&] { step_first_choices(*envs); }, {"Environment 0", "Reset it"}));
}

TEST(EnvBatch, TheOptionReplacesTheSpecsTimeLimit) {
  const auto truncated_at_second_step = [](std::optional<int64_t> limit) {
    const auto envs = make_envs<Camera>({.max_episode_steps = limit});
    envs->reset_all();
    step_first_choices(*envs);
    return step_first_choices(*envs).at("truncated").item().toBool();
  };
  EXPECT_TRUE(truncated_at_second_step(std::nullopt));
  EXPECT_FALSE(truncated_at_second_step(0));
  EXPECT_FALSE(truncated_at_second_step(3));
}

TEST(EnvBatch, EveryEnvironmentAndSeedHasItsOwnStream) {
  const auto starts = [](int64_t num_envs, uint64_t seed) -> torch::Tensor {
    const auto envs = make_envs<test::Wander>({.num_envs = num_envs, .seed = seed});
    return envs->reset_all().at("observation");
  };
  const torch::Tensor both = torch::cat({starts(4, 0), starts(4, 1)});
  std::set<float> distinct;
  for (int64_t i = 0; i < 8; ++i) distinct.insert(both[i][0].item<float>());
  EXPECT_EQ(distinct.size(), 8U);
  EXPECT_TRUE(test::close(starts(2, 0), both.slice(0, 0, 2), 0));
}

TEST(EnvBatch, DecodesEachKindOfAction) {
  const auto seen = [](const Spec& spec, const torch::Tensor& action) -> torch::Tensor {
    const auto echo = [&](int64_t, const StepInput& in, EnvOutput& out) {
      if (!spec.is_discrete()) {
        out.reward = in.action.values()[1];
      } else {
        const bool many = spec.kind() == Spec::Kind::kMultiCategorical;
        out.reward = static_cast<double>(many ? in.action.indices()[1] : in.action.index());
      }
    };
    const auto envs = test::counters(2, {.action = spec, .after_step = echo});
    envs->reset_all();
    return envs->step(action).at("reward");
  };
  const torch::Tensor pairs = torch::tensor({0, 1, 1, 0}).view({2, 2});
  EXPECT_TRUE(test::close(seen(Spec::categorical(3), torch::tensor({2, 1})), {2, 1}));
  EXPECT_TRUE(test::close(seen(Spec::one_hot(2), pairs), {1, 0}));
  EXPECT_TRUE(test::close(seen(Spec::multi_categorical({2, 3}), pairs), {1, 0}));
  EXPECT_TRUE(test::close(seen(Spec::unbounded({2}), pairs * 0.5), {0.5, 0}));
}

TEST(EnvBatch, RefusesBadActions) {
  struct Case {
    Spec spec;
    torch::Tensor action;
    const char* message;
  };
  const char* const outside = "Environment 1 was given an action outside";
  const std::vector<Case> cases = {
      {Spec::categorical(2), torch::tensor({0, 2}), outside},
      {Spec::categorical(2), torch::tensor({0, -1}), outside},
      {Spec::one_hot(2), torch::tensor({1, 0, 1, 1}).view({2, 2}), outside},
      {Spec::one_hot(2), torch::tensor({1, 0, 0, 0}).view({2, 2}), outside},
      {Spec::multi_categorical({3, 2}), torch::tensor({2, 1, 0, 2}).view({2, 2}), outside},
      {Spec::categorical(2), torch::tensor({0, 0, 0}), "[3]"},
      {Spec::categorical(2), torch::zeros({2}), "Expected an action"},
      {Spec::unbounded({2}), torch::zeros({2, 1}), "[2, 1]"},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(c10::str(c.spec, "\n", c.action));
    const auto envs = test::counters(2, {.action = c.spec});
    envs->reset_all();
    EXPECT_TRUE(test::throws([&] { envs->step(c.action); }, {c.message}));
  }
}

TEST(EnvBatch, RefusesBadOptionsAndCalls) {
  EXPECT_TRUE(test::throws([] { test::counters(0); }, {"num_envs", "0"}));
  EXPECT_TRUE(test::throws([] { make_envs<test::Counter>({.max_episode_steps = -1}); },
                           {"max_episode_steps", "-1"}));
  const auto envs = test::counters(2);
  EXPECT_TRUE(test::throws([&] { step_first_choices(*envs); }, {"Reset it first"}));
  EXPECT_TRUE(test::throws([&] { envs->reset(torch::ones({3}, torch::kBool)); }, {"[2]", "[3]"}));

  int64_t choices = 1;
  const EnvFactory growing = [&] {
    const test::CounterOptions options{.action = Spec::categorical(++choices)};
    return std::make_unique<test::Counter>(options);
  };
  EXPECT_TRUE(test::throws([&] { const EnvBatch batch(growing, {.num_envs = 2}); }, {"same spec"}));
}

TEST(EnvBatch, ErrorsNameTheEnvironment) {
  struct Case {
    const char* message;
    void (*fault)(const StepInput&, EnvOutput&);
  };
  const std::vector<Case> cases = {
      {"boom", [](const StepInput&, EnvOutput&) { throw std::runtime_error("boom"); }},
      {"gave 2 numbers", [](const StepInput&, EnvOutput& out) { out.observe({1, 2}); }},
      {"\"speed\"", [](const StepInput&, EnvOutput& out) { out.observation("speed"); }},
      {"its spec says", [](const StepInput&, EnvOutput& out) { out.observation<int64_t>(); }},
      {"no values()", [](const StepInput& in, EnvOutput&) { in.action.values(); }},
  };
  for (const Case& c : cases) {
    const auto fail = [&](int64_t, const StepInput& in, EnvOutput& out) {
      if (in.index == 2) c.fault(in, out);
    };
    const auto envs = test::counters(4, {.after_step = fail});
    envs->reset_all();
    EXPECT_TRUE(test::throws([&] { step_first_choices(*envs); }, {"Environment 2", c.message}));
  }
}

TEST(EnvBatch, AFailedConstructorNamesTheEnvironment) {
  int made = 0;
  const EnvFactory make = [&] {
    if (made++ == 2) throw std::runtime_error("boom");
    return std::make_unique<test::Counter>();
  };
  EXPECT_TRUE(test::throws([&] { const EnvBatch batch(make, {.num_envs = 4}); },
                           {"Environment 2", "boom"}));
}

TEST(EnvBatch, ADiscardedStepIsATruncationWithNothingInIt) {
  const auto blow_up = [](int64_t, const StepInput& in, EnvOutput& out) {
    if (in.index != 0) return;
    out.reward = std::nan("");
    out.observe({out.reward});
    out.terminated = out.discard = true;
  };
  const auto envs = test::counters(2, {.after_step = blow_up});
  envs->reset_all();
  const TensorDict next = step_first_choices(*envs);
  EXPECT_TRUE(test::close(next.at("observation"), {0, 2}));
  EXPECT_TRUE(test::close(next.at("reward"), {0, 2}));
  EXPECT_TRUE(test::close(next.at("terminated"), {0, 0}));
  EXPECT_TRUE(test::close(next.at("truncated"), {1, 0}));
  EXPECT_TRUE(test::close(next.at("discard"), {1, 0}));
}

TEST(EnvBatch, MetricsAreMeansOverEveryLoggedValue) {
  const auto record = [](int64_t count, const StepInput& in, EnvOutput& out) {
    if (in.index == 0) out.log("height", static_cast<double>(count));
    if (in.index == 1 && count == 2) out.log("height", 10);
  };
  const auto envs = test::counters(2, {.after_step = record});
  envs->reset_all();
  step_first_choices(*envs);
  step_first_choices(*envs);
  EXPECT_DOUBLE_EQ(envs->take_metrics().at("height"), (2 + 3 + 10) / 3.0);
  EXPECT_TRUE(envs->take_metrics().empty());
}

TEST(EnvBatch, KeepsNestedObservationsInTheirOwnTypes) {
  const auto envs = make_envs<Camera>({.num_envs = 2});
  const TensorDict first = envs->reset_all();
  const TensorDict next = step_first_choices(*envs);
  EXPECT_TRUE(envs->spec().observation.contains(next));
  EXPECT_EQ(next.at("sensors.pixels").scalar_type(), torch::kUInt8);
  EXPECT_TRUE(test::close(first.at("sensors.pixels"), {0, 1, 2, 3, 10, 11, 12, 13}));
  EXPECT_TRUE(test::close(next.at("sensors.pixels"), {200, 201, 202, 203, 210, 211, 212, 213}));
  EXPECT_TRUE(test::close(next.at("sensors.range"), {0.5, 0.5}));
  EXPECT_TRUE(test::close(next.at("id"), torch::arange(2)));
}

/// Has one observation, under the given key.
class KeyedSensor final : public Env {
 public:
  explicit KeyedSensor(Key key) : key_(std::move(key)) {}
  EnvSpec spec() const override {
    return {CompositeSpec().set(key_, Spec::unbounded({1})), Spec::categorical(2)};
  }
  void reset(const ResetInput& /*in*/, EnvOutput& out) override { out.observe({0}); }
  void step(const StepInput& /*in*/, EnvOutput& out) override { out.observe({0}); }

 private:
  Key key_;
};

void make_keyed_sensor(const Key& key) { make_envs<KeyedSensor>({}, key); }

TEST(EnvBatch, RefusesTheKeysOfBatchesAtTheTopLevelOnly) {
  for (const char* name :
       {"action", "action_log_prob", "is_init",          "next",      "reward",       "raw_reward",
        "done",   "terminated",      "truncated",        "discard",   "loc",          "scale",
        "logits", "discarded",       "continues",        "advantage", "value_target", "state_value",
        "noise",  "priority_weight", "steps_to_next_obs"}) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(test::throws([&] { make_keyed_sensor(name); }, {name, "Rename"}));
    EXPECT_TRUE(test::throws([&] { make_keyed_sensor(Key(name) / "left"); }, {name, "Rename"}));
    EXPECT_NO_THROW(make_keyed_sensor(Key("sensors") / name));
    EXPECT_NO_THROW(make_keyed_sensor(c10::str(name, "_left")));
  }
}

TEST(EnvBatch, RefusesADotWithinALevel) {
  const Key dotted = Key::literal("arm.angle");
  EXPECT_TRUE(test::throws([&] { make_keyed_sensor(dotted); }, {"arm.angle", "dot"}));
  EXPECT_TRUE(test::throws([&] { make_keyed_sensor(Key("left") / dotted); }, {"arm.angle", "dot"}));
  EXPECT_NO_THROW(make_keyed_sensor("arm.angle"));
}

TEST(EnvBatch, ContinuesExactlyFromSavedState) {
  const auto advance = [](EnvBatch& envs) {
    const TensorDict next = step_first_choices(envs);
    envs.reset((next.at("terminated") | next.at("truncated")).squeeze(-1));
    return next;
  };
  const auto saved = make_envs<test::Wander>({.num_envs = 3, .seed = 1, .max_episode_steps = 4});
  const auto loaded = make_envs<test::Wander>({.num_envs = 3, .seed = 2, .max_episode_steps = 4});
  saved->reset_all();
  for (int t = 0; t < 3; ++t) advance(*saved);
  load_state_dict(*loaded, state_dict(*saved));
  for (int t = 0; t < 10; ++t) {
    const TensorDict expected = advance(*saved), actual = advance(*loaded);
    for (const auto& [key, leaf] : expected) {
      EXPECT_TRUE(test::close(actual.at(key), leaf, 0)) << key;
    }
  }
  EXPECT_TRUE(saved->can_save_state());
  EXPECT_FALSE(make_envs<Camera>()->can_save_state());
}

}  // namespace
}  // namespace wick
