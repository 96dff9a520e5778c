// What a trainer keeps running statistics of: inputs, priorities and gradients.
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Its td_error is the square of the observation, and its gradient is `gradient`.
class SquaringLoss final : public LossModule {
 public:
  explicit SquaringLoss(double gradient = 1)
      : gradient_(gradient), weight_(register_parameter("weight", torch::zeros({1}))) {}
  TensorDict forward(const TensorDict& batch) override {
    return {{"loss", gradient_ * weight_.sum()},
            {"td_error", batch.at("observation").flatten().square()}};
  }
  bool squares_td_error() const override { return true; }

 private:
  double gradient_;
  torch::Tensor weight_;
};

std::shared_ptr<Linear> times(double factor, int64_t outputs = 1) {
  return std::make_shared<Linear>(torch::full({outputs, 1}, factor), torch::zeros({outputs}));
}

/// Normalises ten times its input.
struct Preprocessor : Module {
  explicit Preprocessor(std::shared_ptr<Normalizer> inner)
      : normalizer(register_module("normalizer", std::move(inner))) {}
  torch::Tensor forward(const torch::Tensor& input) const {
    return normalizer->forward(10 * input);
  }
  std::shared_ptr<Normalizer> normalizer;
};

RunOptions four_frames() { return {.total_frames = 4, .eval = {.episodes = 0}}; }

// The observations are 1, 2, 3 and 4.
TEST(TrainerStatistics, ANormalizerLearnsWhatItIsGivenWhereverItIs) {
  for (const Key& inner : {Key("doubled"), Key("observation")}) {
    const auto after_stage = std::make_shared<Normalizer>(1),
               in_module = std::make_shared<Normalizer>(1);
    const auto actor = q_actor(
        sequence({keyed(times(2), {"observation"}, {inner}), keyed(after_stage, {inner}, {"a"}),
                  keyed(std::make_shared<Preprocessor>(in_module), {inner}, {"b"}),
                  keyed(times(1, 2), {"a"}, {"output"})}));
    OnPolicyTrainer({.training = test::counters(1)}, {std::make_shared<SquaringLoss>(), actor},
                    {.steps = 2}, four_frames())
        .train();
    EXPECT_EQ(after_stage->stats().count(), 4);
    EXPECT_TRUE(test::close(after_stage->mean(), {5}));
    EXPECT_TRUE(test::close(in_module->mean(), {50}));
  }
}

TEST(TrainerStatistics, ANormalizerThatNoBatchFeedsIsReported) {
  const auto loss = std::make_shared<SquaringLoss>();
  loss->register_module("stage", keyed(std::make_shared<Normalizer>(1), {"absent"}, {"a"}));
  OnPolicyTrainer trainer({.training = test::counters(1)}, {loss, q_actor(times(1, 2))}, {},
                          four_frames());
  std::string notes;
  trainer.on_note = [&](const std::string& line) { notes += line; };
  trainer.train();
  EXPECT_NE(notes.find("never updated"), std::string::npos) << notes;
}

TEST(TrainerStatistics, AVastOutlierDoesNotBlindANormalizer) {
  Normalizer normalizer(1);
  normalizer.update(torch::arange(20.0).unsqueeze(-1));
  EXPECT_TRUE(test::throws([&] { normalizer.update(torch::full({1, 1}, 1e30)); },
                           {"1e+30", "Fix the environment"}));
  Normalizer of_vast_values(1);
  EXPECT_NO_THROW(of_vast_values.update(1e20 * torch::arange(20.0).unsqueeze(-1)));
}

TEST(TrainerStatistics, ThePapersPriorityIsTheAbsoluteError) {
  const auto last_steps_share = [](Priority priority) {
    OffPolicyTrainer trainer(
        {.training = test::counters(1)}, {std::make_shared<SquaringLoss>(), q_actor(times(1, 2))},
        {.steps = 4,
         .warmup_frames = 0,
         .batch_size = 256,
         .replay = {.capacity = 4, .priority = PriorityOptions{.alpha = 1, .eps = 0}},
         .priority = priority},
        four_frames());
    trainer.train();
    return trainer.replay().probability(3);
  };
  EXPECT_NEAR(last_steps_share(Priority::kAbsolute), 4.0 / 10, 1e-6);
  EXPECT_NEAR(last_steps_share(Priority::kReported), 16.0 / 30, 1e-6);
}

TEST(TrainerStatistics, AMomentThatOverflowsStopsTheRun) {
  for (const OptimizerOptions& optimizer :
       {OptimizerOptions(AdamOptions()), OptimizerOptions(RMSpropOptions())}) {
    RunOptions run = four_frames();
    run.learner.update.optimizer = optimizer;
    OnPolicyTrainer trainer({.training = test::counters(1)},
                            {std::make_shared<SquaringLoss>(1e30), q_actor(times(1, 2))}, {}, run);
    EXPECT_TRUE(test::throws([&] { trainer.train(); }, {"moments are not finite", "frame"}));
  }
}

}  // namespace
}  // namespace wick
