#include <wick/collectors/async_collector.h>

#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

#include <atomic>
#include <latch>
#include <set>
#include <thread>

namespace wick {
namespace {

/// The workers take their options from `each`, in turn.
EnvBatchFactory counters_by_worker(const std::vector<test::CounterOptions>& each) {
  return [each, next = size_t{0}](const EnvBatchOptions& own) mutable {
    return make_envs<test::Counter>(own, each.at(next++ % each.size()));
  };
}

EnvBatchFactory worker_counters(const test::CounterOptions& options = {}) {
  return counters_by_worker(std::vector<test::CounterOptions>(1, options));
}

/// Counters that add each of their steps to `steps`.
EnvBatchFactory tallied_counters(std::atomic<int64_t>& steps, const Spec& action) {
  const auto tally = [&steps](int64_t, const StepInput&, EnvOutput&) { ++steps; };
  return worker_counters({.action = action, .after_step = tally});
}

EnvBatchFactory worker_wanderers(const Spec& action = Spec::categorical(3)) {
  return [action](const EnvBatchOptions& own) {
    return make_envs<test::Wander>(own, test::WanderOptions{.action = action});
  };
}

std::shared_ptr<MLP> worker_mlp(int64_t in, int64_t out, double noisy_sigma = 0) {
  Rng rng(1);
  return mlp({.in = in,
              .out = out,
              .hidden = {4},
              .activation = Activation::kRelu,
              .noisy_sigma = noisy_sigma},
             rng);
}

std::shared_ptr<Policy> coin_policy() { return categorical_actor(worker_mlp(1, 2)); }

/// For a Counter. It takes action 0, by a margin that a short run cannot close.
std::shared_ptr<QValueActor> stubborn_actor() {
  return q_actor(std::make_shared<Linear>(torch::zeros({2, 1}), torch::tensor({100.0F, 0.0F})));
}

/// The next `count` batches, joined along time.
TensorDict next_batches(AsyncCollector& collector, int count) {
  std::vector<TensorDict> batches(count);
  for (TensorDict& batch : batches) batch = collector.collect();
  return cat(batches, 1);
}

TEST(AsyncCollector, EveryStreamDiffersAndASeedRepeats) {
  const Spec box = Spec::unbounded({1});
  for (const int64_t workers : {1, 4}) {
    SCOPED_TRACE(c10::str(workers, " workers"));
    const auto run = [&](const EnvBatchFactory& make, int64_t inputs, uint64_t seed) {
      AsyncCollector collector(
          make, normal_actor(worker_mlp(inputs, 1), box),
          {.workers = workers, .envs = {.num_envs = 4, .seed = seed}, .steps = 8, .max_lag = 2});
      return next_batches(collector, 4);
    };
    // Counters all look alike, so only the policy's noise tells their actions apart.
    std::set<float> starts, actions;
    for (const uint64_t seed : {0U, 1U}) {
      const TensorDict walks = run(worker_wanderers(box), 3, seed),
                       counts = run(worker_counters({.action = box}), 1, seed);
      for (int64_t env = 0; env < 4; ++env) {
        starts.insert(walks.at("observation")[env][0][0].item<float>());
        actions.insert(counts.at("action")[env][0].item<float>());
      }
      for (const auto& [key, leaf] : run(worker_wanderers(box), 3, seed))
        EXPECT_TRUE(leaf.equal(walks.at(key))) << key;
    }
    EXPECT_EQ(starts.size(), 8U);
    EXPECT_EQ(actions.size(), 8U);
  }
}

TEST(AsyncCollector, AnExceptionNamesItsWorkerAndEndsTheCollector) {
  std::vector<test::CounterOptions> each(4);
  each[2].after_step = [](int64_t count, const StepInput&, EnvOutput&) {
    if (count == 4) throw std::runtime_error("boom");
  };
  AsyncCollector collector(counters_by_worker(each), coin_policy(),
                           {.workers = 4, .envs = {.num_envs = 4}, .steps = 8});
  EXPECT_TRUE(test::throws([&] { collector.collect(); }, {"Worker 2", "boom"}));
  EXPECT_TRUE(test::throws([&] { collector.collect(); }, {"Worker 2", "boom"}));
  EXPECT_TRUE(test::throws([&] { state_dict(collector); }, {"Worker 2", "boom"}));
  EXPECT_EQ(collector.frames(), 0);
  collector.shutdown();
  collector.shutdown();
}

TEST(AsyncCollector, AnExceptionDoesNotWaitForASlowWorker) {
  std::latch slow_has_begun(1), reported(1);
  std::vector<test::CounterOptions> each(2);
  each[0].after_step = [&](int64_t count, const StepInput&, EnvOutput&) {
    if (count == 2) slow_has_begun.count_down();
    reported.wait();
  };
  each[1].after_step = [&](int64_t, const StepInput&, EnvOutput&) {
    slow_has_begun.wait();
    throw std::runtime_error("boom");
  };
  AsyncCollector collector(counters_by_worker(each), coin_policy(), {.steps = 2});
  EXPECT_TRUE(test::throws([&] { collector.collect(); }, {"Worker 1", "boom"}));
  reported.count_down();
}

TEST(AsyncCollector, AFailedConstructorNamesItsWorkerAndFreesTheOthers) {
  std::vector<std::weak_ptr<BatchedEnv>> made;
  const EnvBatchFactory make = [&](const EnvBatchOptions& own) {
    if (made.size() == 2) throw std::runtime_error("boom");
    auto envs = make_envs<test::Counter>(own);
    made.emplace_back(envs);
    return envs;
  };
  const AsyncCollectorOptions four{.workers = 4, .envs = {.num_envs = 4}};
  EXPECT_TRUE(test::throws([&] { const AsyncCollector collector(make, coin_policy(), four); },
                           {"Worker 2", "boom"}));
  for (const auto& envs : made) EXPECT_TRUE(envs.expired());
}

TEST(AsyncCollector, ItEndsWithAFullQueueThatNobodyReads) {
  constexpr int64_t kBatch = 4 * 5, kLag = 3;
  for (const bool shut_down : {true, false}) {
    std::atomic<int64_t> steps = 0;
    {
      AsyncCollector collector(
          tallied_counters(steps, Spec::categorical(2)), coin_policy(),
          {.workers = 4, .envs = {.num_envs = 4}, .steps = 5, .max_lag = kLag});
      collector.collect();
      while (steps.load() < (1 + kLag) * kBatch) std::this_thread::yield();
      if (shut_down) {
        collector.shutdown();
        collector.shutdown();
        EXPECT_TRUE(test::throws([&] { collector.collect(); }, {"shut down"}));
      }
    }
    EXPECT_EQ(steps.load(), (1 + kLag) * kBatch);
  }
}

TEST(AsyncCollector, NothingNeedsAGradientAndMemoryIsFlat) {
  constexpr int64_t kBatch = 100 * 5, kLag = 2;
  const Spec box = Spec::bounded({1}, -1.0, 1.0);
  for (const bool fast : {true, false}) {
    for (const bool with_grad : {true, false}) {
      SCOPED_TRACE(c10::str("fast path ", fast, ", gradients ", with_grad));
      const FastPathScope gears(fast);
      std::atomic<int64_t> steps = 0;
      AsyncCollector collector(tallied_counters(steps, box), normal_actor(worker_mlp(1, 1), box),
                               {.envs = {.num_envs = 100}, .steps = 5, .max_lag = kLag});
      const torch::AutoGradMode mode(with_grad);
      ReplayBuffer replay(ReplayOptions{.capacity = 1'000});
      std::set<size_t> bytes_when_full;
      while (collector.frames() < 100'000) {
        const TensorDict batch = collector.collect();
        for (const auto& [key, leaf] : batch) ASSERT_FALSE(leaf.requires_grad()) << key;
        ASSERT_LE(steps.load(), collector.frames() + kLag * kBatch);
        replay.extend(batch);
        if (replay.size() == 1'000) bytes_when_full.insert(replay.bytes());
      }
      EXPECT_EQ(bytes_when_full.size(), 1U);
      EXPECT_TRUE(replay.steps().contains("action_log_prob"));
      for (const auto& [key, leaf] : replay.steps()) EXPECT_FALSE(leaf.requires_grad()) << key;
      EXPECT_EQ(torch::GradMode::is_enabled(), with_grad);
    }
  }
}

/// Its action is the least and the greatest number in its weights and its buffer.
class StampPolicy : public Policy {
 public:
  StampPolicy()
      : weight_(register_parameter("weight", torch::zeros({4096}))),
        buffer_(register_buffer("buffer", torch::zeros({4096}))) {}

  TensorDict act(const TensorDict& step) override {
    const torch::Tensor all = torch::cat({weight_, buffer_});
    const torch::Tensor range = torch::stack({all.min(), all.max()});
    return TensorDict({{"action", range.repeat({step.numel(), 1})}}, step.batch_size());
  }

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<StampPolicy>();
  }
  torch::Tensor weight_, buffer_;
};

/// Sets the `weights` to k for call k, and spoils them for as long as the workers have work left.
/// `check` gets each batch, and the number of the call whose weights should have collected it.
void check_hand_over(const std::shared_ptr<Policy>& policy,
                     const std::vector<torch::Tensor>& weights, const Spec& action,
                     const std::function<void(const TensorDict&, double)>& check) {
  constexpr int64_t kBatch = 4 * 8;
  const auto set_weights = [&](int64_t value) {
    for (const torch::Tensor& weight : weights) weight.detach().fill_(value);
  };
  for (const int64_t lag : {0, 1, 3}) {
    std::atomic<int64_t> steps = 0;
    AsyncCollector collector(tallied_counters(steps, action), policy,
                             {.envs = {.num_envs = 4}, .steps = 8, .max_lag = lag});
    for (int64_t call = 0; call < 8; ++call) {
      SCOPED_TRACE(c10::str("max_lag ", lag, ", call ", call));
      set_weights(call);
      const TensorDict batch = collector.collect();
      do {
        set_weights(-1);
        std::this_thread::yield();
      } while (steps.load() < (call + 1 + lag) * kBatch);
      check(batch, static_cast<double>(std::max<int64_t>(call - lag, 0)));
    }
  }
}

TEST(AsyncHandOver, EveryActionHasTheWeightsOfOneKnownCall) {
  const auto policy = std::make_shared<StampPolicy>();
  check_hand_over(policy, parameters_and_buffers(*policy), Spec::unbounded({2}),
                  [](const TensorDict& batch, double w) {
                    EXPECT_TRUE(test::close(batch.at("action"), torch::full({4, 8, 2}, w), 0));
                  });
}

TEST(AsyncHandOver, TheKernelsGetTheSameWeights) {
  const Spec box = Spec::unbounded({1});
  const auto network = worker_mlp(1, 1);
  // Each of the four hidden units is w x + w.
  check_hand_over(normal_actor(network, box), network->parameters(), box,
                  [](const TensorDict& batch, double w) {
                    const torch::Tensor hidden = w * batch.at("observation") + w;
                    EXPECT_TRUE(test::close(batch.at("loc"), 4 * w * hidden + w, 0));
                  });
}

TEST(AsyncHandOver, AKeptBatchNeverChanges) {
  for (const int64_t workers : {1, 2}) {
    AsyncCollector collector(worker_counters(), coin_policy(),
                             {.workers = workers, .steps = 3, .max_lag = 2});
    const TensorDict kept = collector.collect(), copy = kept.clone();
    // Nor does writing into a later batch reach the workers.
    for (const auto& [key, leaf] : collector.collect()) leaf.zero_();
    EXPECT_TRUE(test::close(collector.collect().at("observation"), {7, 8, 9, 7, 8, 9}));
    next_batches(collector, 4);
    EXPECT_TRUE(test::close(kept.at("observation"), {1, 2, 3, 1, 2, 3}));
    for (const auto& [key, leaf] : kept) EXPECT_TRUE(leaf.equal(copy.at(key))) << key;
  }
}

/// Two workers of two. The episodes of row 0 last two steps, and those of row 3 three.
EnvBatchFactory uneven_counters() {
  std::vector<test::CounterOptions> each(2);
  each[0].ends = {3, 0};
  each[1].ends = {0, 4};
  return counters_by_worker(each);
}

TEST(AsyncCollector, RowsKeepTheirEnvironments) {
  AsyncCollector collector(uneven_counters(), coin_policy(), {.envs = {.num_envs = 4}, .steps = 2});
  const torch::Tensor seen = next_batches(collector, 3).at("observation");
  EXPECT_TRUE(test::close(seen[0], {1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(test::close(seen[1], {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(test::close(seen[2], {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(test::close(seen[3], {1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(collector.frames(), 24);
}

TEST(AsyncCollector, EpisodesArriveWithTheirBatchAndNameTheirRow) {
  AsyncCollector collector(uneven_counters(), coin_policy(),
                           {.envs = {.num_envs = 4}, .steps = 2, .max_lag = 3});
  const auto next_episodes = [&] {
    collector.collect();
    std::string text;
    for (const Episode& episode : collector.take_episodes())
      text += c10::str("row ", episode.env, ": ", episode.total_reward, "/", episode.length, ". ");
    return text;
  };
  EXPECT_EQ(next_episodes(), "row 0: 5/2. ");
  EXPECT_EQ(next_episodes(), "row 0: 5/2. row 3: 9/3. ");
  EXPECT_TRUE(collector.take_episodes().empty());
}

TEST(AsyncCollector, MetricsCoverTheBatchesThatWereTaken) {
  std::vector<test::CounterOptions> each(2);
  each[0].after_step = [](int64_t, const StepInput&, EnvOutput& out) {
    out.log("both", out.reward);
  };
  each[1].after_step = [](int64_t, const StepInput&, EnvOutput& out) {
    out.log("both", 3 * out.reward);
    out.log("one", out.reward);
  };
  AsyncCollector collector(counters_by_worker(each), coin_policy(), {.steps = 2, .max_lag = 3});
  collector.collect();
  EXPECT_EQ(collector.take_metrics(), (Metrics{{"both", 5.0}, {"one", 2.5}}));
  next_batches(collector, 2);
  EXPECT_EQ(collector.take_metrics(), (Metrics{{"both", 11.0}, {"one", 5.5}}));
  EXPECT_TRUE(collector.take_metrics().empty());
}

TEST(AsyncCollector, OneWorkersDiscardsMarkOnlyItsRows) {
  std::vector<test::CounterOptions> each(2);
  each[1].after_step = [](int64_t count, const StepInput&, EnvOutput& out) {
    out.discard = count == 5;
  };
  AsyncCollector collector(counters_by_worker(each), coin_policy(), {.steps = 3});
  EXPECT_FALSE(collector.collect().contains("discarded"));
  EXPECT_TRUE(test::close(collector.collect().at("discarded"), {0, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(collector.take_episodes().empty());
}

TEST(AsyncCollector, RestartDropsTheBatchesThatWereWaiting) {
  AsyncCollector collector(worker_counters(), coin_policy(), {.steps = 2, .max_lag = 2});
  collector.collect();
  collector.restart();
  EXPECT_TRUE(test::close(next_batches(collector, 2).at("observation"), {1, 2, 3, 4, 1, 2, 3, 4}));
  EXPECT_EQ(collector.frames(), 12);
}

TEST(AsyncCollector, RecurrentStateCrossesBatchesAndStartsEachEpisodeAtZero) {
  Rng rng(1);
  const auto memory = recurrent({.in = 1, .size = 3}, rng);
  const auto actor =
      categorical_actor(sequence({memory, keyed(worker_mlp(3, 2), {"memory"}, {"output"})}));
  AsyncCollector collector(worker_counters({.ends = {4}}), actor, {.steps = 2});
  const TensorDict batch = next_batches(collector, 3);
  const torch::Tensor &before = batch.at("recurrent_state"),
                      &after = batch.at("next.recurrent_state");
  EXPECT_TRUE(after.ne(0).all().item<bool>());
  for (int64_t t = 0; t < 6; ++t) {
    const torch::Tensor expected = t % 3 == 0 ? torch::zeros({2, 3}) : after.select(1, t - 1);
    EXPECT_TRUE(test::close(before.select(1, t), expected, 0)) << "step " << t;
  }
}

TEST(AsyncCollector, EpsilonFollowsTheFramesOfAllWorkersWhateverTheLag) {
  const EpsilonGreedyOptions falling{.epsilon = {.start = 1, .end = 0, .frames = 16'000}};
  AsyncCollector collector(
      worker_counters(),
      std::make_shared<EpsilonGreedy>(stubborn_actor(), Spec::categorical(2), falling),
      {.workers = 4, .envs = {.num_envs = 200}, .steps = 20, .max_lag = 2});
  // Half of the random actions are 1. The share's deviation is at most 0.008.
  for (const double epsilon : {1.0, 0.75, 0.5, 0.25}) {
    EXPECT_NEAR(collector.collect().at("action").mean(torch::kDouble).item<double>(), epsilon / 2,
                0.035);
  }
  EXPECT_FALSE(collector.collect().at("action").any().item<bool>());
}

class UncloneableStamp final : public StampPolicy {};

TEST(AsyncCollector, RefusesWhatItCannotRun) {
  const auto refuses = [](const char* words, const std::shared_ptr<Policy>& policy,
                          const AsyncCollectorOptions& options) {
    EXPECT_TRUE(test::throws(
        [&] { const AsyncCollector collector(worker_counters(), policy, options); }, {words}));
  };
  refuses("workers > 0", coin_policy(), {.workers = 0});
  refuses("max_lag", coin_policy(), {.max_lag = -1});
  refuses("multiple", coin_policy(), {.envs = {.num_envs = 3}});
  refuses("steps", coin_policy(), {.steps = 0});
  refuses("needs a policy", nullptr, {});
  refuses("cannot be cloned", std::make_shared<UncloneableStamp>(), {});
}

struct WorkerExplorer {
  const char* name;
  Spec action;
  std::shared_ptr<Policy> policy;
};

/// For two Wander environments. No option has its default, so a clone that drops one differs.
std::vector<WorkerExplorer> worker_explorers() {
  const Spec choice = Spec::categorical(3), box = Spec::bounded({1}, -2.0, 3.0);
  const Schedule level{.start = 0.4, .end = 0.4};
  const auto greedy = q_actor(worker_mlp(3, 3));
  const auto steady = deterministic_actor(worker_mlp(3, 1), box);
  const OrnsteinUhlenbeckOptions drift{.sigma = level, .theta = 0.3, .num_envs = 2};
  return {
      {"epsilon", choice,
       std::make_shared<EpsilonGreedy>(greedy, choice, EpsilonGreedyOptions{.epsilon = level})},
      {"Gaussian", box,
       std::make_shared<GaussianNoise>(steady, box, GaussianNoiseOptions{.sigma = level})},
      {"Ornstein-Uhlenbeck", box, std::make_shared<OrnsteinUhlenbeckNoise>(steady, box, drift)},
      {"noisy", choice, std::make_shared<NoisyExploration>(q_actor(worker_mlp(3, 3, 2)))},
      {"random", box, std::make_shared<RandomPolicy>(box)},
  };
}

TEST(AsyncExplorers, ACloneExploresAlikeAndSharesNoMemory) {
  for (const WorkerExplorer& c : worker_explorers()) {
    SCOPED_TRACE(c.name);
    const std::shared_ptr<Policy> copy = wick::clone(c.policy);
    for (const torch::Tensor& own : parameters_and_buffers(*copy)) {
      for (const torch::Tensor& original : parameters_and_buffers(*c.policy))
        EXPECT_FALSE(own.is_alias_of(original));
    }
    const auto actions = [&](const std::shared_ptr<Policy>& policy) {
      Collector collector(worker_wanderers(c.action)({.num_envs = 2}), policy);
      return collector.collect(32).at("action");
    };
    EXPECT_TRUE(test::close(actions(copy), actions(c.policy), 1e-6));
  }
}

TEST(AsyncExplorers, NewWeightsDoNotResetTheNoise) {
  for (const WorkerExplorer& c : worker_explorers()) {
    const auto actions = [&](int batches) {
      AsyncCollector collector(worker_wanderers(c.action), c.policy,
                               {.envs = {.num_envs = 4}, .steps = 12 / batches});
      return next_batches(collector, batches).at("action");
    };
    EXPECT_TRUE(test::close(actions(4), actions(1), 1e-4)) << c.name;
  }
}

/// V-trace or DQN, on batches of 32 frames from two workers.
struct WorkerRun {
  explicit WorkerRun(bool on_policy, const std::filesystem::path& folder = {}) {
    const Agent agent = on_policy ? vtrace() : dqn();
    const AsyncCollectorOptions collecting{.envs = {.num_envs = 4}, .steps = 8};
    const Environments envs{.source = std::make_shared<AsyncCollector>(
                                worker_counters({.ends = {4, 6}}), agent.acting(), collecting)};
    const RunOptions run{.total_frames = 250, .checkpoint = {.every_frames = 96}, .folder = folder};
    if (on_policy) {
      trainer = std::make_unique<OnPolicyTrainer>(envs, agent,
                                                  OnPolicyOptions{.steps = 8, .epochs = 1}, run);
    } else {
      const OffPolicyOptions pace{
          .steps = 8, .warmup_frames = 64, .updates_per_frame = 0.25, .batch_size = 8};
      trainer = std::make_unique<OffPolicyTrainer>(envs, agent, pace, run);
    }
    trainer->on_note = [this](const std::string& line) { notes += line + "\n"; };
    loss = agent.loss;
  }

  static Agent vtrace() {
    const auto actor = categorical_actor(worker_mlp(1, 2));
    const auto critic = value_critic(worker_mlp(1, 1));
    return {.loss = std::make_shared<A2CLoss>(actor, critic),
            .policy = actor,
            .estimator = std::make_shared<VTrace>(actor, critic)};
  }
  static Agent dqn() {
    const auto actor = stubborn_actor();
    return {.loss = std::make_shared<DQNLoss>(actor, DQNOptions()), .policy = actor};
  }
  torch::Tensor stored_actions() const {
    return dynamic_cast<OffPolicyTrainer&>(*trainer).replay().steps().at("action");
  }

  std::shared_ptr<LossModule> loss;
  std::unique_ptr<Trainer> trainer;
  std::string notes;
};

TEST(AsyncTrainers, BothEndOnAWholeBatchAndRepeatWithOrWithoutCheckpoints) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "V-trace" : "DQN");
    const test::TempDir temp;
    WorkerRun untrained(on_policy), plain(on_policy), saving(on_policy, temp / "run");
    const Summary summary = plain.trainer->train();
    EXPECT_EQ(summary.frames, 256);
    EXPECT_EQ(summary.updates, on_policy ? 256 / 32 : (256 - 64) / 4);
    EXPECT_FALSE(plain.loss->trainable_parameters().back().equal(
        untrained.loss->trainable_parameters().back()));
    saving.trainer->train();
    EXPECT_TRUE(test::all_close(state_dict(*saving.loss), state_dict(*plain.loss), 0));
  }
}

TEST(AsyncTrainers, TheWarmUpsRandomActionsLastOneLagLonger) {
  WorkerRun run(false);
  run.trainer->train();
  const torch::Tensor was_random = run.stored_actions().reshape({8, 32}).any(1);
  EXPECT_TRUE(test::close(was_random, {1, 1, 1, 0, 0, 0, 0, 0}));
}

TEST(AsyncTrainers, BothResumeAndSayThatItIsInexact) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "V-trace" : "DQN");
    const test::TempDir temp;
    std::optional<WorkerRun> run(std::in_place, on_policy, temp / "run");
    run->trainer->should_stop = [&] { return run->trainer->frames() >= 128; };
    EXPECT_TRUE(run->trainer->train().stopped);
    const NamedTensors saved = state_dict(*run->loss);

    run.emplace(on_policy, temp / "run");
    run->trainer->resume();
    EXPECT_EQ(run->trainer->frames(), 128);
    EXPECT_TRUE(test::all_close(state_dict(*run->loss), saved, 0));
    EXPECT_NE(run->notes.find("inexact"), std::string::npos) << run->notes;
    const Summary summary = run->trainer->train();
    EXPECT_EQ(summary.frames, 256);
    EXPECT_EQ(summary.updates, on_policy ? 256 / 32 : (256 - 64) / 4);
    if (!on_policy) {
      EXPECT_TRUE(
          test::close(run->stored_actions().reshape({8, 32}).any(1), {1, 1, 1, 0, 0, 0, 0, 0}));
    }
  }
}

}  // namespace
}  // namespace wick
