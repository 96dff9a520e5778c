// Loops and hooks of a user's own, and what they can reach.
#include <wick/trainers/training_run.h>

#include <tests/support/testing.h>
#include <tests/support/thread_ranks.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

class FirstChoicePolicy final : public Policy {
 public:
  TensorDict act(const TensorDict& step) override {
    return {{{"action", torch::zeros(step.batch_size(), torch::kLong)}}, step.batch_size()};
  }
};

/// Under SGD, each update raises its weight by the learning rate.
class RisingLoss final : public LossModule {
 public:
  TensorDict forward(const TensorDict& batch) override {
    last_batch = batch;
    return {{"loss", -weight.sum()},
            {"rank", torch::tensor(static_cast<float>(communicator().rank()))},
            {"td_error", batch.at("next.reward").squeeze(-1)}};
  }

  torch::Tensor weight = register_parameter("weight", torch::zeros({1}));
  TensorDict last_batch;
};

/// Calls its functions, and counts the batches in its state.
struct ScriptedHook final : Hook {
  void before_batch(TrainingRun& run) override {
    ++batches;
    updates_in_batch = 0;
    if (on_batch) on_batch(run, batches);
  }
  void after_collect(TrainingRun& /*run*/, TensorDict& batch) override {
    batch.set("doubled", 2 * batch.at("next.reward"));
  }
  AfterUpdate after_update(TrainingRun& /*run*/, const TensorDict& /*batch*/,
                           const TensorDict& terms) override {
    return on_update ? on_update(++updates_in_batch, terms) : AfterUpdate::kGoOn;
  }
  void expose(State& state) override { state.add("batches", batches); }

  std::function<void(TrainingRun& run, int64_t batch)> on_batch;
  std::function<AfterUpdate(int64_t update, const TensorDict& terms)> on_update;
  int64_t batches = 0, updates_in_batch = 0;
};

struct RisingAgent {
  RisingAgent() { agent.hooks.add("script", hook); }
  double weight() const { return loss->weight.item<double>(); }

  std::shared_ptr<RisingLoss> loss = std::make_shared<RisingLoss>();
  std::shared_ptr<ScriptedHook> hook = std::make_shared<ScriptedHook>();
  Agent agent{loss, std::make_shared<FirstChoicePolicy>()};
};

RunOptions unit_sgd(int64_t frames, const std::filesystem::path& folder = {}) {
  return {.total_frames = frames,
          .learner = {.update = {.optimizer = SGDOptions{.lr = 1}}},
          .eval = {.episodes = 0},
          .folder = folder};
}

TEST(TrainingRun, LogsAndResumesWhatALoopKeeps) {
  const test::TempDir folder;
  std::vector<Metrics> rows;
  const auto train_to = [&](int64_t frames, bool resumes) {
    RisingAgent parts;
    const auto model = std::make_shared<RisingLoss>();
    Learner model_learner(model, {.update = {.optimizer = SGDOptions{.lr = 0.5}}});
    double total_reward = 0;
    TrainingRun run({test::counters(1)}, parts.agent, {.steps = 2},
                    unit_sgd(frames, folder / "run"));
    run.keep("total_reward", total_reward);
    run.add_learner("model", model_learner);
    run.on_log = [&](const Metrics& row) { rows.push_back(row); };
    if (resumes) run.resume();
    run.train([&] {
      const TensorDict batch = run.collect();
      total_reward += batch.at("next.reward").sum().item<double>();
      run.learn(batch);
      model_learner.update(batch);
      run.record("total_reward", total_reward);
    });
  };
  train_to(4, false);
  train_to(6, true);
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[2].at("total_reward"), 2 + 3 + 4 + 5 + 6 + 7);
  EXPECT_EQ(rows[2].at("loss"), -2);
  EXPECT_EQ(rows[2].at("model/loss"), -1);
}

TEST(TrainingRun, RefusesALoopThatCouldNotEndOrResume) {
  const RisingAgent parts;
  TrainingRun run({test::counters(1)}, parts.agent, {}, unit_sgd(4));
  double seconds = 0;
  EXPECT_TRUE(test::throws([&] { run.keep("seconds", seconds); }, {"\"seconds\"", "Rename"}));
  EXPECT_TRUE(test::throws([&] { run.save(); }, {"begin()"}));
  EXPECT_TRUE(test::throws([&] { run.train([] {}); }, {"collect()", "count_frames()"}));
  run.train([&] { run.count_frames(2); });
  EXPECT_TRUE(test::throws([&] { run.keep("late", seconds); }, {"before it resumes or trains"}));
}

TEST(TrainingRun, NotesARecordedNameThatTheLogAlreadyHas) {
  const RisingAgent parts;
  TrainingRun run({test::counters(1)}, parts.agent, {.steps = 1}, unit_sgd(3));
  int notes = 0;
  run.on_note = [&](const std::string& line) {
    notes += line.starts_with("the log already has \"frames\"") ? 1 : 0;
  };
  run.train([&] {
    run.collect();
    run.record("frames", -1);
  });
  EXPECT_EQ(notes, 1);
}

TEST(Hook, EndsAnEpochOrAllOfABatchsUpdates) {
  // Two batches, each with three epochs of four minibatches; the hook acts at its second update.
  for (const auto& [answer, updates] :
       {std::pair(AfterUpdate::kGoOn, 24), std::pair(AfterUpdate::kEndEpoch, 20),
        std::pair(AfterUpdate::kEndBatch, 4)}) {
    const RisingAgent parts;
    parts.hook->on_update = [answer](int64_t update, const TensorDict&) {
      return update == 2 ? answer : AfterUpdate::kGoOn;
    };
    OnPolicyTrainer({test::counters(1)}, parts.agent,
                    {.steps = 4, .epochs = 3, .minibatch_size = 1}, unit_sgd(8))
        .train();
    EXPECT_EQ(parts.weight(), updates);
  }
}

TEST(Hook, SkippedReplayUpdatesAreNotMadeUpFor) {
  const RisingAgent parts;
  parts.hook->on_update = [&](int64_t, const TensorDict&) {
    return parts.hook->batches == 1 ? AfterUpdate::kEndBatch : AfterUpdate::kGoOn;
  };
  OffPolicyTrainer({test::counters(1)}, parts.agent, {.steps = 4, .warmup_frames = 0}, unit_sgd(8))
      .train();
  EXPECT_EQ(parts.weight(), 1 + 4);
}

TEST(Hook, SetsTheLearningRateAndResumesWithItsState) {
  const test::TempDir folder;
  const auto train_to = [&](int64_t frames, bool resumes) {
    const RisingAgent parts;
    parts.hook->on_batch = [](TrainingRun& run, int64_t batch) {
      run.learner().set_lr(run.learner().lr() * static_cast<double>(batch));
    };
    OnPolicyTrainer trainer({test::counters(1)}, parts.agent, {.steps = 1, .epochs = 1},
                            unit_sgd(frames, folder / "run"));
    if (resumes) trainer.resume();
    trainer.train();
    return parts.weight();
  };
  EXPECT_EQ(train_to(2, false), 1 + 2);
  EXPECT_EQ(train_to(4, true), 1 + 2 + 6 + 24);
}

TEST(Learner, RefusesToSetARateThatAScheduleWouldUndo) {
  Learner learner(std::make_shared<RisingLoss>(), {.update = {.lr_schedule = Schedule()}});
  EXPECT_TRUE(test::throws([&] { learner.set_lr(1); }, {"schedule", "optimizer.lr"}));
  EXPECT_TRUE(test::throws([&] { learner.set_lr(1, "actor"); }, {"\"actor\"", "[all]"}));
}

TEST(Hook, FindsTheEnvironmentsUnderTheirTransforms) {
  const RisingAgent parts;
  const auto plain = test::counters(2);
  std::vector<test::Counter*> found;
  parts.hook->on_batch = [&](TrainingRun& run, int64_t) {
    found = find_envs<test::Counter>(run.envs());
  };
  OnPolicyTrainer({std::make_shared<FrameStack>(plain, 2)}, parts.agent, {.steps = 1}, unit_sgd(2))
      .train();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[1], &(*plain)[1]);
}

TEST(Ranks, HooksSeeMeansAndEndTheirUpdatesTogether) {
  EXPECT_TRUE(test::on_ranks(2, [](int rank) {
    const RisingAgent parts;
    parts.hook->on_update = [rank](int64_t update, const TensorDict& terms) {
      EXPECT_EQ(terms.at("rank").item<double>(), 0.5);
      return rank == 1 && update == 2 ? AfterUpdate::kEndBatch : AfterUpdate::kGoOn;
    };
    OnPolicyTrainer({test::counters(1)}, parts.agent, {.steps = 1, .epochs = 5}, unit_sgd(2))
        .train();
    EXPECT_EQ(parts.weight(), 2);
  }));
}

TEST(Ranks, AreRefusedIfOnlyOneHasAHook) {
  EXPECT_TRUE(test::on_ranks(2, [](int rank) {
    RisingAgent parts;
    if (rank == 1) parts.agent.hooks.named.clear();
    OnPolicyTrainer trainer({test::counters(1)}, parts.agent, {.steps = 1}, unit_sgd(2));
    EXPECT_TRUE(test::throws([&] { trainer.train(); }, {"0 hooks", "1 hooks"}));
  }));
}

TEST(OffPolicyTrainer, StoresExtraKeys) {
  const RisingAgent parts;
  OffPolicyTrainer trainer({test::counters(1)}, parts.agent, {.extra_keys = {"doubled"}},
                           unit_sgd(3));
  trainer.train();
  EXPECT_TRUE(test::close(trainer.replay().steps().at("doubled"), {4, 6, 8}));

  OffPolicyTrainer lacking({test::counters(1)}, parts.agent, {.extra_keys = {"logits"}},
                           unit_sgd(3));
  EXPECT_TRUE(
      test::throws([&] { lacking.train(); }, {"\"logits\"", "after_collect", "warmup_frames"}));
}

TEST(OffPolicyTrainer, DrawsAShareFromASecondBuffer) {
  const RisingAgent parts;
  const auto second = std::make_shared<ReplayBuffer>(
      ReplayOptions{.priority = PriorityOptions{.alpha = 1, .eps = 0}});
  const auto envs = test::counters(1);
  TensorDict shown = Collector(envs, parts.agent.policy).collect(1);
  second->extend(shown.set("next.reward", torch::full({1, 1, 1}, 50.0F)));

  OffPolicyTrainer trainer(
      {envs}, parts.agent,
      {.warmup_frames = 0, .batch_size = 4, .second_replay = SecondReplay{second, 0.25}},
      unit_sgd(1));
  trainer.train();
  EXPECT_TRUE(test::close(parts.loss->last_batch.at("next.reward"), {2, 2, 2, 50}));
  EXPECT_TRUE(test::close(parts.loss->last_batch.at("priority_weight"), {1, 1, 1, 1}));
  EXPECT_TRUE(test::close(state_dict(trainer).at("second_replay.priorities"), {50}));
}

/// Keeps the largest input that a run has shown it.
class LargestInput final : public Module {
 public:
  torch::Tensor forward(const torch::Tensor& input) {
    report_input(input);
    return input;
  }
  std::optional<int64_t> input_statistics_count() const override { return largest > 0 ? 1 : 0; }
  void update_input_statistics(const torch::Tensor& input) override {
    largest = std::max(largest, input.max().item<double>());
  }

  double largest = 0;
};

TEST(TrainingRun, UpdatesTheInputStatisticsOfAUsersModule) {
  const auto first = std::make_shared<LargestInput>(), second = std::make_shared<LargestInput>();
  const auto spread = std::make_shared<Linear>(torch::tensor({{10.0F}, {1.0F}}), torch::zeros({2}));
  const auto actor = q_actor(
      sequence({keyed(first, {"observation"}, {"seen"}), keyed(spread, {"seen"}, {"spread"}),
                keyed(second, {"spread"}, {"output"})}));
  TrainingRun run({test::counters(1)}, {std::make_shared<RisingLoss>(), actor}, {.steps = 3},
                  unit_sgd(3));
  run.train([&] { run.collect(); });
  EXPECT_EQ(first->largest, 3);
  EXPECT_EQ(second->largest, 30);
}

}  // namespace
}  // namespace wick
