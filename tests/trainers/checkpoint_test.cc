#include <wick/trainers/checkpoint.h>

#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <sys/resource.h>
#include <csignal>

namespace wick {
namespace {

constexpr const char* kMainFile = "checkpoint.safetensors";

struct DqnPlan {
  std::filesystem::path folder;
  torch::Device device = torch::kCPU;
  uint64_t seed = 0;  // Of the environments.
  bool save_replay = true, dropout = false, offline = false;
  std::shared_ptr<BatchedEnv> envs;  // By default, ten CartPoles.
};

/// 1000 frames of prioritized DQN, with an update every tenth frame after the first 100.
struct DqnRun {
  explicit DqnRun(const DqnPlan& plan) {
    Environments envs{.training = plan.envs};
    if (!plan.envs) envs.training = make_envs<CartPole>({.num_envs = 10, .seed = plan.seed});
    Rng rng(1);
    auto actor = q_actor(mlp({.in = 4, .out = 2, .hidden = {8}}, rng));
    if (plan.dropout) {
      torch::manual_seed(1);
      actor = q_actor(torch::nn::Sequential(torch::nn::Linear(4, 8), torch::nn::Dropout(0.5),
                                            torch::nn::Linear(8, 2)));
    }
    actor->to(plan.device);
    const DQNOptions dqn{.delay_value = !plan.dropout, .target = {.period = 7}};
    loss = std::make_shared<DQNLoss>(actor, dqn);
    const EpsilonGreedyOptions greedy{.epsilon = {.start = 1, .end = 0.1, .frames = 1000}};
    explorer = std::make_shared<EpsilonGreedy>(actor, Spec::categorical(2), greedy);

    OffPolicyOptions pace{
        .steps = 5, .warmup_frames = 100, .updates_per_frame = 0.1, .batch_size = 8};
    pace.replay.capacity = 300;
    pace.replay.priority = PriorityOptions();
    pace.offline = plan.offline;
    RunOptions run{.total_frames = 1000, .log = {.every_frames = 500}, .eval = {.episodes = 0}};
    run.checkpoint.replay = plan.save_replay;
    run.folder = plan.folder;
    const Agent agent{.loss = loss, .policy = actor, .explorer = explorer};
    trainer = std::make_unique<OffPolicyTrainer>(envs, agent, pace, run);
    trainer->on_note = [this](const std::string& line) { notes += line + "\n"; };
  }

  Summary train_to(int64_t frames) {
    trainer->should_stop = [this, frames] { return trainer->frames() >= frames; };
    return trainer->train();
  }
  bool said(const char* words) const { return notes.find(words) != std::string::npos; }

  std::string notes;
  std::shared_ptr<LossModule> loss;
  std::shared_ptr<EpsilonGreedy> explorer;
  std::unique_ptr<OffPolicyTrainer> trainer;
};

/// Leaves a checkpoint in the plan's folder, and lets go of it.
void stop_a_run_at(int64_t frames, const DqnPlan& plan) {
  EXPECT_TRUE(DqnRun(plan).train_to(frames).stopped);
}

NamedTensors frozen_state(Stateful& object) {
  NamedTensors all = state_dict(object);
  for (auto& entry : all) entry.second = entry.second.cpu().clone();
  return all;
}

/// The name and contents of each file.
std::map<std::string, std::string> files_in(const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename().string()] = test::read_file(entry.path());
  }
  return files;
}

/// While it lives, writing past that many bytes of any file fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit lower{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit previous_{};
};

TEST(Checkpoint, C3AResumedRunEndsAsAnUnbrokenOne) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const test::TempDir temp;
    const DqnPlan plan{.folder = temp / "run", .device = device};
    stop_a_run_at(500, plan);
    DqnRun resumed(plan);
    resumed.trainer->resume();
    const ReplayBuffer& replay = resumed.trainer->replay();
    EXPECT_NEAR(resumed.explorer->epsilon(), 0.55, 1e-12);
    EXPECT_EQ(replay.written(), 500);
    EXPECT_EQ(replay.written() % replay.size(), 200);
    EXPECT_EQ(resumed.said("inexact"), !device.is_cpu()) << resumed.notes;
    EXPECT_EQ(resumed.trainer->train().updates, 90);

    DqnRun straight(DqnPlan{.device = device});
    straight.trainer->train();
    EXPECT_TRUE(test::all_close(state_dict(*resumed.loss), state_dict(*straight.loss), 0));
    EXPECT_TRUE(test::all_close(state_dict(resumed.trainer->replay()),
                                state_dict(straight.trainer->replay()), 0));
  }
}

TEST(Checkpoint, C4AMisfitIsNamedAndChangesNothing) {
  const test::TempDir temp;
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const auto module = std::make_shared<Module>();
    module->register_parameter("scalar", torch::zeros({}));
    module->register_parameter("vector", torch::zeros({3}));
    module->to(device);
    const NamedTensors before = frozen_state(*module);
    const torch::Tensor scalar = torch::ones({}), one = torch::ones({1}), three = torch::ones({3});
    const auto expect_refused = [&](const NamedTensors& saved, const char* message) {
      save_checkpoint(temp / kMainFile, Safetensors{saved, {}});
      const NamedTensors loaded = load_checkpoint(temp / kMainFile, device).tensors;
      EXPECT_TRUE(test::throws([&] { load_state_dict(*module, loaded); }, {message}));
      EXPECT_TRUE(test::all_close(state_dict(*module), before, 0)) << message;
    };
    expect_refused({{"scalar", three}, {"vector", three}},
                   "\"scalar\" has shape [3] in the saved state, but []");
    expect_refused({{"scalar", scalar}, {"vector", one}},
                   "\"vector\" has shape [1] in the saved state, but [3]");
    expect_refused({{"scalar", scalar}}, "has no \"vector\"");
    expect_refused({{"scalar", scalar}, {"vector", three}, {"extra", one}}, "has \"extra\"");
  }
}

TEST(Checkpoint, C5AFailedSaveLeavesTheOldOneWhole) {
  for (const torch::Device device : test::devices()) {
    const test::TempDir temp;
    const std::filesystem::path path = temp / kMainFile;
    const auto contents = [&](double value, int64_t weights, int64_t steps) {
      Safetensors file;
      file.tensors["weights"] = torch::full({weights}, value).to(device);
      file.tensors["replay.steps"] = torch::full({steps}, value).to(device);
      return file;
    };
    save_checkpoint(path, contents(1, 4, 4));
    const auto before = files_in(path.parent_path());
    EXPECT_EQ(before.size(), 2U);
    for (const bool in_the_part : {true, false}) {
      SCOPED_TRACE(device.str() + (in_the_part ? ", in the part" : ", in the main file"));
      const auto save = [&] {
        const FileSizeLimit limit(8192);
        save_checkpoint(path, in_the_part ? contents(2, 4, 4096) : contents(2, 4096, 4));
      };
      EXPECT_TRUE(test::throws(save, {"Could not write", in_the_part ? ".replay." : kMainFile}));
      EXPECT_TRUE(files_in(path.parent_path()) == before);
      EXPECT_TRUE(test::all_close(load_checkpoint(path).tensors, contents(1, 4, 4).tensors, 0));
    }
    save_checkpoint(path, contents(3, 4, 4));
    EXPECT_EQ(files_in(path.parent_path()).size(), 2U);  // The old part has gone.
    EXPECT_TRUE(test::all_close(load_checkpoint(path).tensors, contents(3, 4, 4).tensors, 0));
  }
}

TEST(Checkpoint, C5ARunWhoseSaveFailedResumesFromTheOneBefore) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const test::TempDir temp;
    const DqnPlan plan{.folder = temp / "run", .device = device};
    NamedTensors saved;
    {
      DqnRun run(plan);
      run.train_to(200);
      saved = frozen_state(*run.trainer);
      const size_t files = files_in(plan.folder).size();
      const auto go_on = [&] {
        const FileSizeLimit limit(4096);
        run.train_to(300);
      };
      EXPECT_TRUE(test::throws(go_on, {"Could not write", "checkpoint"}));
      EXPECT_EQ(files_in(plan.folder).size(), files);
    }
    DqnRun resumed(plan);
    resumed.trainer->resume();
    EXPECT_EQ(resumed.trainer->frames(), 200);
    EXPECT_TRUE(test::all_close(state_dict(*resumed.trainer), saved, 0));
  }
}

TEST(Checkpoint, C5ADamagedOneIsAClearErrorThatChangesNothing) {
  using Path = std::filesystem::path;
  const test::TempDir temp;
  stop_a_run_at(200, DqnPlan{.folder = temp / "good"});
  stop_a_run_at(200, DqnPlan{.folder = temp / "other", .seed = 1});
  const std::string part = checkpoint_replay(temp / "good" / kMainFile).value().filename().string();

  const auto expect_refused = [&](const std::string& name, const char* message,
                                  const std::function<void(const Path&)>& damage) {
    const Path folder = temp / "damaged";
    std::filesystem::remove_all(folder);
    std::filesystem::copy(temp / "good", folder);
    damage(folder / name);
    const auto files = files_in(folder);
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(c10::str(name, ", ", message, ", on ", device));
      DqnRun run(DqnPlan{.folder = folder, .device = device});
      const NamedTensors before = frozen_state(*run.loss);
      EXPECT_TRUE(test::throws([&] { run.trainer->resume(); }, {name, message}));
      EXPECT_TRUE(test::all_close(state_dict(*run.loss), before, 0));
      EXPECT_EQ(run.trainer->frames(), 0);
      EXPECT_EQ(run.trainer->replay().size(), 0);
      EXPECT_TRUE(files_in(folder) == files);
    }
  };
  expect_refused(part, "missing", [](const Path& file) { std::filesystem::remove(file); });
  expect_refused(part, "is not the part", [&](const Path& file) {
    test::write_file(file, test::read_file(temp / "other" / part));
  });
  for (const std::string& name : {part, std::string(kMainFile)}) {
    expect_refused(name, "cut short", [](const Path& file) {
      std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
    });
    expect_refused(name, "checksum", [](const Path& file) {
      std::string bytes = test::read_file(file);
      bytes.back() = static_cast<char>(bytes.back() ^ 1);
      test::write_file(file, bytes);
    });
    expect_refused(name, "format version 99", [](const Path& file) {
      Safetensors newer = load_safetensors(file);
      newer.metadata.erase("wick.crc32c");
      newer.metadata["wick.version"] = "99";
      save_safetensors(file, newer);
    });
  }
}

TEST(Checkpoint, WithoutReplayARunWarmsUpAgainAndSaysSo) {
  const test::TempDir temp;
  const DqnPlan plan{.folder = temp / "run", .save_replay = false};
  stop_a_run_at(500, plan);
  EXPECT_FALSE(checkpoint_replay(plan.folder / kMainFile).has_value());
  DqnRun resumed(plan);
  resumed.trainer->resume();
  EXPECT_TRUE(resumed.said("inexact") && resumed.said("no replay buffer")) << resumed.notes;
  EXPECT_EQ(resumed.trainer->frames(), 500);
  EXPECT_EQ(resumed.trainer->replay().size(), 0);
  EXPECT_EQ(resumed.trainer->train().updates, 80);  // Each half has 400 frames past a warm-up.
  EXPECT_EQ(resumed.trainer->replay().written(), 500);
}

/// Observes the steps since its reset, and has no way to save them.
class ForgetfulEnv final : public Env {
 public:
  EnvSpec spec() const override { return {Spec::unbounded({4}), Spec::categorical(2)}; }
  void reset(const ResetInput& /*in*/, EnvOutput& out) override {
    steps_ = 0;
    out.observe({steps_, 0.0, 0.0, 0.0});
  }
  void step(const StepInput& /*in*/, EnvOutput& out) override {
    steps_ += 1;
    out.observe({steps_, 0.0, 0.0, 0.0});
  }

 private:
  double steps_ = 0;
};

TEST(Checkpoint, AnEnvironmentThatCannotSaveIsResetAndTheRunSaysSo) {
  const test::TempDir temp;
  stop_a_run_at(5, DqnPlan{.folder = temp / "run", .envs = make_envs<ForgetfulEnv>()});
  DqnRun resumed(DqnPlan{.folder = temp / "run", .envs = make_envs<ForgetfulEnv>()});
  resumed.trainer->resume();
  EXPECT_TRUE(resumed.said("inexact") && resumed.said("they were reset")) << resumed.notes;
  resumed.train_to(10);
  const TensorDict steps = resumed.trainer->replay().steps();
  const torch::Tensor expected = torch::arange(5.0).repeat({2});
  EXPECT_TRUE(test::close(steps.at("observation").select(1, 0), expected));
  EXPECT_TRUE(test::close(steps.at("is_init").flatten(), expected.eq(0)));
}

TEST(Checkpoint, DropoutResumesExactly) {
  const test::TempDir temp;
  DqnRun straight(DqnPlan{.dropout = true});
  straight.train_to(400);
  const DqnPlan plan{.folder = temp / "run", .dropout = true};
  stop_a_run_at(200, plan);
  DqnRun resumed(plan);  // Building it reseeds LibTorch's generator.
  resumed.trainer->resume();
  resumed.train_to(400);
  EXPECT_TRUE(test::all_close(state_dict(*resumed.loss), state_dict(*straight.loss), 0));
}

TEST(Checkpoint, ASecondTrainerCannotTakeAFolderThatIsHeld) {
  const test::TempDir temp;
  const DqnPlan plan{.folder = temp / "run"};
  DqnRun first(plan), second(plan);
  first.train_to(50);
  const auto files = files_in(plan.folder);
  EXPECT_TRUE(test::throws([&] { second.trainer->resume(); }, {"is writing to"}));
  EXPECT_TRUE(test::throws([&] { second.trainer->train(); }, {"not an empty folder"}));
  EXPECT_TRUE(files_in(plan.folder) == files);
  first.trainer.reset();
  second.trainer->resume();
  EXPECT_EQ(second.trainer->frames(), 50);
}

TEST(Checkpoint, AnOfflineRunLearnsFromSavedStepsAlone) {
  const test::TempDir temp;
  DqnRun teacher(DqnPlan{.folder = temp / "run"});
  teacher.train_to(200);
  teacher.trainer->replay().save(temp / "steps.safetensors");
  const TensorDict steps = teacher.trainer->replay().steps();
  const std::filesystem::path part = checkpoint_replay(temp / "run" / kMainFile).value();
  for (const torch::Device device : test::devices()) {
    for (const std::filesystem::path& file : {temp / "steps.safetensors", part}) {
      SCOPED_TRACE(file.filename().string() + " on " + device.str());
      DqnRun run(DqnPlan{.device = device, .offline = true});
      EXPECT_TRUE(test::throws([&] { run.trainer->train(); }, {"load_replay"}));
      const NamedTensors before = frozen_state(*run.explorer);
      run.trainer->load_replay(file);
      EXPECT_EQ(run.train_to(100).updates, 10);
      EXPECT_FALSE(test::all_close(state_dict(*run.explorer), before));
      EXPECT_EQ(run.trainer->replay().written(), 200);
      EXPECT_TRUE(
          test::close(run.trainer->replay().steps().at("observation"), steps.at("observation")));
    }
  }
}

}  // namespace
}  // namespace wick
