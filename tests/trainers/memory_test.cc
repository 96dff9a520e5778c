// Recurrent policies, and masks over several choices, in collectors and trainers.
#include <tests/support/devices.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Its state, and its action, is the sum of the episode's observations so far.
class TallyPolicy final : public Policy {
 public:
  TensorDict act(const TensorDict& step) override {
    const torch::Tensor total =
        step.at("total").masked_fill(step.at("is_init"), 0) + step.at("observation");
    return TensorDict({{"action", total}, {"next.total", total}}, step.batch_size());
  }
  CompositeSpec state_spec() const override { return {{"total", Spec::unbounded({1})}}; }
};

class IdleLoss final : public LossModule {
 public:
  IdleLoss() : weight_(register_parameter("weight", torch::zeros({1}))) {}
  TensorDict forward(const TensorDict& /*batch*/) override {
    return TensorDict().set("loss", weight_.sum());
  }

 private:
  torch::Tensor weight_;
};

/// The first environment sees 1, 2, 1, 2, ..., and the second 1, 2, 3, 4, ...
Collector tally_collector() {
  return Collector(test::counters(2, {.ends = {3}, .action = Spec::unbounded({1})}),
                   std::make_shared<TallyPolicy>(), {.steps = 3});
}

TEST(CollectorMemory, IsCarriedAcrossBatchesButNotEpisodes) {
  Collector collector = tally_collector();
  const TensorDict first = collector.collect(), second = collector.collect();
  EXPECT_TRUE(test::close(first.at("next.total"), {1, 3, 1, 1, 3, 6}));
  EXPECT_TRUE(test::close(second.at("next.total"), {3, 1, 3, 10, 15, 21}));
  EXPECT_TRUE(test::close(first.at("total")[1], {0, 1, 3}));
  EXPECT_TRUE(test::close(second.at("total")[1], {6, 10, 15}));

  collector.restart();
  EXPECT_TRUE(test::close(collector.collect().at("next.total"), {1, 3, 1, 1, 3, 6}));
}

TEST(CollectorMemory, IsSaved) {
  Collector first = tally_collector(), second = tally_collector();
  first.collect();
  load_state_dict(second, state_dict(first));
  EXPECT_TRUE(test::close(second.collect().at("next.total"), {3, 1, 3, 10, 15, 21}));
}

TEST(CollectorMemory, CannotBeAddedLater) {
  Collector collector(test::counters(1), std::make_shared<RandomPolicy>(Spec::categorical(2)));
  EXPECT_TRUE(test::throws([&] { collector.set_policy(std::make_shared<TallyPolicy>()); },
                           {"total", "Make a new collector"}));
}

/// Their episodes end both ways, and a masked action throws.
std::shared_ptr<EnvBatch> masked_wanderers(int64_t count) {
  return make_envs<test::Wander>({.num_envs = count, .max_episode_steps = 5},
                                 test::WanderOptions{.masked = true});
}

std::shared_ptr<Sequence> with_linear_head(const std::shared_ptr<Recurrent>& core, int64_t outputs,
                                           Rng& rng) {
  const auto head = mlp({.in = core->options().size, .out = outputs, .hidden = {}}, rng);
  return sequence({core, keyed(head, {"memory"}, {"output"})});
}

Agent remembering_ppo(Cell cell) {
  Rng rng(1);
  const auto core = recurrent({.cell = cell, .in = 3, .size = 4}, rng);
  const auto actor = categorical_actor(with_linear_head(core, 3, rng));
  const auto critic = value_critic(with_linear_head(core, 1, rng));
  return {.loss = std::make_shared<ClipPPOLoss>(actor, critic),
          .policy = actor,
          .estimator = std::make_shared<GAE>(critic)};
}

Agent remembering_dqn(bool double_dqn = false) {
  Rng rng(1);
  const auto core = recurrent({.in = 3, .size = 4}, rng);
  const auto actor = q_actor(with_linear_head(core, 3, rng));
  const DQNOptions options{.gamma = 0.9, .double_dqn = double_dqn};
  return {.loss = std::make_shared<DQNLoss>(actor, options),
          .policy = actor,
          .explorer = std::make_shared<EpsilonGreedy>(actor, Spec::categorical(3))};
}

struct SeenUpdate {
  TensorDict batch, terms;
};

Agent noting_updates(Agent agent, std::vector<SeenUpdate>& updates) {
  agent.hooks.after_update = [&updates](const TensorDict& batch, const TensorDict& terms) {
    updates.push_back({batch.clone(), terms.clone()});
  };
  return agent;
}

/// With a mean of 1 too, every ratio is 1.
void expect_ratios_of_one(const SeenUpdate& update) {
  EXPECT_TRUE(update.batch.at("continues").any().item<bool>());
  EXPECT_TRUE(test::close(update.terms.at("max_ratio"), {1.0}));
  EXPECT_TRUE(test::close(update.terms.at("mean_ratio"), {1.0}));
}

TEST(RecurrentPPO, TheFirstRatiosOfEachBatchAreOne) {
  for (const Cell cell : {Cell::kGRU, Cell::kLSTM}) {
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(c10::str(cell == Cell::kGRU ? "GRU on " : "LSTM on ", device));
      std::vector<SeenUpdate> updates;
      const Agent agent = noting_updates(remembering_ppo(cell), updates);
      agent.loss->to(device);
      OnPolicyTrainer trainer(
          {.training = masked_wanderers(3)}, agent,
          {.steps = 10, .epochs = 2, .minibatch_size = 16, .sequence_length = 4},
          {.total_frames = 90, .eval = {.episodes = 3}});
      trainer.train();

      // A batch of 30 steps is 8 sequences, and so 2 minibatches an epoch.
      ASSERT_EQ(updates.size(), 12U);
      for (const SeenUpdate& update : updates)
        EXPECT_EQ(update.batch.batch_size().vec(), (std::vector<int64_t>{4, 4}));
      for (size_t i = 0; i < updates.size(); i += 4) {
        expect_ratios_of_one(updates[i]);
        EXPECT_FALSE(test::close(updates[i + 3].terms.at("max_ratio"), {1.0}));
      }
    }
  }
}

TEST(RecurrentPPO, TheCriticValuesWhatFollowsFromTheStateAfterEachStep) {
  const Agent agent = remembering_ppo(Cell::kLSTM);
  Collector collector(masked_wanderers(1), agent.policy, {.steps = 20});
  const TensorDict steps = (*agent.estimator)(collector.collect()).flatten();
  const torch::Tensor goes_on = steps.at("next.done").slice(0, 0, 19).logical_not();
  EXPECT_TRUE(test::close(steps.at("next.state_value").slice(0, 0, 19).masked_select(goes_on),
                          steps.at("state_value").slice(0, 1).masked_select(goes_on)));
}

/// The network of `remembering_dqn` as it is now, on LibTorch's own GRU cell.
class UnrolledQ {
 public:
  explicit UnrolledQ(Policy& policy) : weights_(state_dict(policy)) {
    for (auto& entry : weights_) entry.second = entry.second.detach().clone();
  }
  /// Takes in a step's observation. Returns its values, and those of the one that follows.
  std::pair<torch::Tensor, torch::Tensor> values(const TensorDict& step, bool continues) {
    if (!continues) state_ = step.at("recurrent_state") * step.at("is_init").logical_not();
    state_ = cell(step.at("observation"));
    return {head(state_), head(cell(step.at("next.observation")))};
  }

 private:
  torch::Tensor weight(const std::string& name) const { return weights_.at("network." + name); }
  torch::Tensor cell(const torch::Tensor& input) const {
    return torch::gru_cell(input, state_, weight("0.weight_ih"), weight("0.weight_hh"),
                           weight("0.bias_ih"), weight("0.bias_hh"));
  }
  torch::Tensor head(const torch::Tensor& state) const {
    return torch::linear(state, weight("1.0.weight"), weight("1.0.bias")).flatten();
  }
  NamedTensors weights_;
  torch::Tensor state_;
};

TEST(RecurrentDQN, EachNetworkBootstrapsFromItsOwnState) {
  constexpr int64_t kLength = 6;
  for (const bool double_dqn : {false, true}) {
    SCOPED_TRACE(double_dqn ? "double" : "plain");
    const Agent agent = remembering_dqn(double_dqn);
    Collector collector(masked_wanderers(2), agent.acting(), {.steps = 12});
    const TensorDict batch = cut_sequences(collector.collect(), kLength);
    UnrolledQ target(*agent.policy);
    Rng rng(2);
    for (const torch::Tensor& weight : agent.policy->parameters())
      weight.detach().add_(normal_like(weight.detach(), rng));
    UnrolledQ online(*agent.policy);

    std::vector<torch::Tensor> errors;
    for (int64_t i = 0; i < batch.numel(); ++i) {
      const TensorDict step = batch.flatten()[at::indexing::Slice(i, i + 1)];
      const bool continues = i % kLength > 0 && step.at("continues").item<bool>();
      const auto [now, online_next] = online.values(step, continues);
      const torch::Tensor target_next = target.values(step, continues).second;
      const torch::Tensor scores = double_dqn ? online_next : target_next;
      const torch::Tensor masked = step.at("next.action_mask").flatten().logical_not();
      const auto best = scores.masked_fill(masked, -1e9).argmax().item<int64_t>();
      const double discount = step.at("next.terminated").item<bool>() ? 0 : 0.9;
      errors.push_back(now[step.at("action").item<int64_t>()] -
                       step.at("next.reward").item<double>() - discount * target_next[best]);
    }
    EXPECT_TRUE(test::close(agent.loss->forward(batch).at("td_error"),
                            torch::stack(errors).square().view({4, kLength}), 1e-4));
  }
}

OffPolicyOptions short_sequences() {
  return {.warmup_frames = 20,
          .updates_per_frame = 0.25,
          .batch_size = 8,
          .replay = {.capacity = 200},
          .sequence_length = 4};
}

TEST(RecurrentDQN, LearnsFromSequencesWithTheStatesThatActed) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    std::vector<SeenUpdate> updates;
    const Agent agent = noting_updates(remembering_dqn(), updates);
    agent.loss->to(device);
    OffPolicyTrainer trainer({.training = masked_wanderers(1)}, agent, short_sequences(),
                             {.total_frames = 60, .eval = {.episodes = 3}});
    trainer.train();
    ASSERT_EQ(updates.size(), 10U);
    EXPECT_EQ(updates[0].batch.at("continues").sizes().vec(), (std::vector<int64_t>{2, 4, 1}));

    // The random warm-up has no state to store.
    const TensorDict stored = trainer.replay().steps().to(Device());
    const torch::Tensor has_state = stored.at("recurrent_state").ne(0).any(-1);
    EXPECT_FALSE(has_state.slice(0, 0, 21).any().item<bool>());
    EXPECT_TRUE((has_state | stored.at("is_init").flatten()).slice(0, 21).all().item<bool>());
  }
}

TEST(RecurrentDQN, RefusesNStepReturnsOutsideSequences) {
  const Agent agent = remembering_dqn();
  TensorDict batch = Collector(masked_wanderers(1), agent.acting(), {.steps = 2}).collect();
  batch.set("steps_to_next_obs", torch::ones({1, 2}, torch::kLong));
  EXPECT_TRUE(test::throws([&] { agent.loss->forward(batch); }, {"sample_sequences"}));
}

struct TallyStage {
  explicit TallyStage(const std::filesystem::path& folder = {}, bool simulator_resumes = false)
      : agent(EnvSpec{Spec::unbounded({1}), Spec::unbounded({1})},
              noting_updates(
                  {.loss = std::make_shared<IdleLoss>(), .policy = std::make_shared<TallyPolicy>()},
                  updates),
              OnPolicyOptions{.epochs = 1}, RunOptions{.folder = folder},
              {.learning = Learning::kOnRequest, .simulator_resumes = simulator_resumes}) {}

  torch::Tensor act(c10::IntArrayRef ids, const std::vector<float>& observations) {
    return agent.act(ids, at::tensor(observations).unsqueeze(1));
  }

  std::vector<SeenUpdate> updates;
  EmbeddedAgent agent;
};

TEST(EmbeddedMemory, FollowsEachId) {
  TallyStage stage;
  EXPECT_TRUE(test::close(stage.act({7}, {1}), {1.0}));
  EXPECT_TRUE(test::close(stage.act({3, 7}, {10, 2}), {10, 3}));
  EXPECT_TRUE(test::close(stage.act({7, 3}, {4, 20}), {7, 30}));
  stage.agent.observe({7}, {Outcome{.terminated = true}});
  EXPECT_TRUE(test::close(stage.act({3, 7}, {40, 8}), {70, 8}));

  stage.agent.learn();
  const TensorDict batch = stage.updates.at(0).batch;
  EXPECT_TRUE(test::close(batch.at("observation"), {1, 2, 4, 10, 20}));
  EXPECT_TRUE(test::close(batch.at("total"), {0, 1, 3, 0, 10}));
  EXPECT_TRUE(test::close(batch.at("next.total"), {1, 3, 7, 10, 30}));
  EXPECT_TRUE(test::close(batch.at("continues"), {0, 1, 1, 0, 1}));

  EXPECT_TRUE(test::close(stage.act({3}, {100}), {170.0}));
  stage.agent.learn();
  EXPECT_TRUE(test::close(stage.updates.at(1).batch.at("total"), {30.0}));
}

TEST(EmbeddedMemory, GoesOnWhileFrozen) {
  TallyStage stage;
  stage.act({1, 2}, {1, 10});
  stage.agent.set_frozen(true);
  EXPECT_TRUE(test::close(stage.act({2, 1}, {20, 2}), {30, 3}));
  stage.agent.observe({2}, {Outcome{.discard = true}});
  EXPECT_TRUE(test::close(stage.act({1, 2}, {4, 40}), {7, 40}));
  stage.agent.set_frozen(false);
  EXPECT_TRUE(test::close(stage.act({2, 1}, {80, 8}), {120, 15}));
}

TEST(EmbeddedMemory, OutlivesAResumeOnlyIfTheSimulatorDoes) {
  for (const bool simulator_resumes : {true, false}) {
    const test::TempDir temp;
    {
      TallyStage first(temp / "run", simulator_resumes);
      first.act({1, 2}, {1, 10});
      first.act({1}, {2});
      first.agent.save();
    }
    TallyStage stage(temp / "run", simulator_resumes);
    stage.agent.resume();
    EXPECT_TRUE(test::close(stage.act({2, 5, 1}, {20, 100, 4}),
                            simulator_resumes ? torch::tensor({30, 100, 7}).view({3, 1})
                                              : torch::tensor({20, 100, 4}).view({3, 1})));
  }
}

/// Three agents take turns in a random order, and never take a masked action.
void play_in_random_turns(EmbeddedAgent& agent, int turns) {
  Rng rng(3);
  for (int turn = 0; turn < turns; ++turn) {
    const int64_t id = rng.index(3), forbidden = rng.index(3);
    const TensorDict inputs({{"observation", normal(0.0, 1.0, {1, 3}, rng)},
                             {"action_mask", torch::arange(3).ne(forbidden).view({1, 3})}},
                            {1});
    EXPECT_NE(agent.act({id}, inputs).item<int64_t>(), forbidden);
    agent.observe({id}, {Outcome{.reward = 1, .terminated = rng.uniform() < 0.2}});
  }
}

TEST(EmbeddedMemory, PPOReplaysInterleavedAgentsAsTheyActed) {
  std::vector<SeenUpdate> updates;
  EmbeddedAgent agent(masked_wanderers(1)->spec(),
                      noting_updates(remembering_ppo(Cell::kLSTM), updates),
                      OnPolicyOptions{.steps = 30, .sequence_length = 4});
  play_in_random_turns(agent, 40);
  expect_ratios_of_one(updates.at(0));
}

TEST(EmbeddedMemory, DQNLearnsFromSequencesAfterItsWarmUp) {
  std::vector<SeenUpdate> updates;
  EmbeddedAgent agent(masked_wanderers(1)->spec(), noting_updates(remembering_dqn(), updates),
                      short_sequences());
  play_in_random_turns(agent, 100);
  EXPECT_EQ(updates.at(0).batch.batch_size().vec(), (std::vector<int64_t>{2, 4}));
}

/// One step with a choice of three and one of four, which pays their sum. One value of each is
/// masked, and taking it throws.
class TwoDials final : public Env {
 public:
  EnvSpec spec() const override {
    CompositeSpec observation(Spec::unbounded({1}));
    observation.set("action_mask", Spec::unbounded({7}, torch::kBool));
    return {observation, Spec::multi_categorical({3, 4})};
  }
  void reset(const ResetInput& in, EnvOutput& out) override {
    masked_ = {in.rng.index(3), in.rng.index(4)};
    out.observe({1});
    std::ranges::fill(out.action_mask(), true);
    out.action_mask()[masked_[0]] = out.action_mask()[3 + masked_[1]] = false;
  }
  void step(const StepInput& in, EnvOutput& out) override {
    const std::span<const int64_t> action = in.action.indices();
    TORCH_CHECK(action[0] != masked_[0] && action[1] != masked_[1], "A masked action was taken.");
    out.reward = static_cast<double>(action[0] + action[1]);
    out.terminated = true;
  }

 private:
  std::array<int64_t, 2> masked_{};
};

std::shared_ptr<Actor> two_dials_actor(Rng& rng) {
  return multi_categorical_actor(mlp({.in = 1, .out = 7, .hidden = {}, .output_gain = 0.01}, rng),
                                 TwoDials().spec().action);
}

TEST(MaskedChoices, TheWarmUpTakesEveryLegalPairAndNoOther) {
  Rng rng(1);
  OffPolicyTrainer trainer({.training = make_envs<TwoDials>({.num_envs = 8})},
                           {.loss = std::make_shared<IdleLoss>(), .policy = two_dials_actor(rng)},
                           {.warmup_frames = 2'400},
                           {.total_frames = 2'400, .eval = {.episodes = 0}});
  trainer.train();
  const torch::Tensor actions = trainer.replay().steps().at("action");
  const torch::Tensor pairs = 4 * actions.select(1, 0) + actions.select(1, 1);
  EXPECT_TRUE(test::close(torch::bincount(pairs) / 2'400, torch::full({12}, 1 / 12.0), 0.025));
}

TEST(MaskedChoices, PPOLearnsToPickHighLegalOnes) {
  const uint64_t seed = test::seed(1);
  Rng rng(seed);
  const auto actor = two_dials_actor(rng);
  const auto critic = value_critic(mlp({.in = 1, .out = 1, .hidden = {}}, rng));
  const ClipPPOOptions options{.normalize_advantage = true};
  const Agent agent{.loss = std::make_shared<ClipPPOLoss>(actor, critic, options),
                    .policy = actor,
                    .estimator = std::make_shared<GAE>(critic)};
  OnPolicyTrainer trainer({.training = make_envs<TwoDials>({.num_envs = 32, .seed = seed})}, agent,
                          {.steps = 8},
                          {.seed = seed, .total_frames = 8'192, .eval = {.episodes = 200}});
  // Chance scores 1 + 1.5, and the best policy 5/3 + 11/4.
  EXPECT_GT(trainer.train().evaluation.return_mean, 3.5);
}

}  // namespace
}  // namespace wick
