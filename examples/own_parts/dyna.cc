// A loop of your own inside Wick's run: Dyna (Sutton 1991), with SAC as the learner. A model learns
// the pendulum from real steps, and the agent also learns from steps that the model imagines.
//
//   dyna runs/dyna [key=value ...]   # Ctrl-C saves. The same command then goes on, exactly.
#include <wick/wick.h>

#include <iostream>

namespace {

constexpr const char* kConfig = R"(
total_frames: 6000
compile: true
env: {name: Pendulum-v1}
loss: {name: sac}
trainer: {steps: 10, warmup_frames: 500, updates_per_frame: 3, batch_size: 128}
eval: {episodes: 20}
)";

/// Predicts how an action changes the observation, and its reward.
class ModelLoss final : public wick::LossModule {
 public:
  ModelLoss(const wick::EnvSpec& spec, wick::Rng& rng)
      : size_(spec.observation.at("observation").numel()),
        network_(register_module("network", wick::mlp({.in = size_ + spec.action.numel(),
                                                       .out = size_ + 1,
                                                       .activation = wick::Activation::kSilu},
                                                      rng))) {}

  /// The steps, with the model's idea of what follows their actions.
  wick::TensorDict predict(wick::TensorDict steps) const {
    const torch::Tensor observation = steps.at("observation");
    const auto parts =
        network_->forward(torch::cat({observation, steps.at("action")}, -1)).split(size_, -1);
    return steps.set("next.observation", observation + parts[0]).set("next.reward", parts[1]);
  }

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const wick::TensorDict guess = predict(batch);
    return {{"loss_observation",
             torch::mse_loss(guess.at("next.observation"), batch.at("next.observation"))},
            {"loss_reward", torch::mse_loss(guess.at("next.reward"), batch.at("next.reward"))}};
  }

 private:
  int64_t size_;
  std::shared_ptr<wick::MLP> network_;
};

/// What the policy would do in these states, and what would come of it.
wick::TensorDict imagine(wick::TensorDict steps, wick::Policy& policy, const ModelLoss& model,
                         wick::Rng& rng) {
  const torch::NoGradGuard no_grad;
  steps.set("action", policy.explore(steps, rng).at("action"));
  return model.predict(steps);
}

void train(const std::filesystem::path& folder, const std::vector<std::string>& overrides) {
  const wick::EnvSpec spec = wick::Pendulum().spec();
  wick::AgentSetup setup = wick::make_agent(wick::parse_config(kConfig, overrides), spec);
  setup.run.folder = folder;
  for (const std::string& note : setup.notes) std::cout << "note: " << note << '\n';
  auto loop = std::get<wick::OffPolicyOptions>(setup.loop);
  const uint64_t seed = loop.replay.seed = wick::communicator().own_seed(setup.run.seed);

  wick::Rng rng(seed, "dyna");
  const auto model = std::make_shared<ModelLoss>(spec, rng);
  wick::Learner model_learner(model, {.update = {.optimizer = wick::AdamOptions{.lr = 3e-3}}});
  wick::ReplayBuffer real(loop.replay);
  wick::ReplayBuffer imagined({.capacity = 10'000, .seed = wick::derive_seed(seed, "imagined")});

  wick::TrainingRun run({wick::make_envs<wick::Pendulum>({setup.num_envs, seed})}, setup.agent,
                        {.steps = loop.steps, .warmup_frames = loop.warmup_frames}, setup.run);
  run.keep("replay", real);
  run.keep("imagined", imagined);
  run.keep("rng", rng);
  run.add_learner("model", model_learner);
  run.on_note = [](const std::string& line) { std::cout << line << '\n' << std::flush; };
  run.stop_on_signals();
  if (exists(folder)) run.resume();

  const wick::Keys stored = wick::transition_keys(spec, *setup.agent.policy);
  const int64_t half = loop.batch_size / 2;
  const int64_t updates = std::llround(loop.updates_per_frame * loop.steps * setup.num_envs);
  const wick::Summary summary = run.train([&] {
    real.extend(run.collect().select(stored));
    for (int64_t i = 0; i < updates; ++i) model_learner.update(real.sample(half));
    if (run.frames() < loop.warmup_frames) return;
    imagined.extend(imagine(real.sample(20 * loop.steps), *setup.agent.policy, *model, rng));
    for (int64_t i = 0; i < updates; ++i)
      run.learn(run.prepare(wick::cat({real.sample(half), imagined.sample(half)})));
    run.record("imagined_steps", static_cast<double>(imagined.written()));
  });
  if (summary.evaluation.episodes > 0)
    std::cout << "final return " << summary.evaluation.return_mean << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: dyna FOLDER [key=value ...]\n";
    return 2;
  }
  try {
    const auto ranks = wick::launched_ranks();  // One, unless mpirun has started several.
    const wick::CommunicatorScope together(*ranks);
    train(argv[1], {argv + 2, argv + argc});
  } catch (const c10::Error& error) {
    std::cerr << error.what_without_backtrace() << '\n';
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
