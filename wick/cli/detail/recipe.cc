#include <wick/cli/detail/recipe.h>

#include <wick/cli/detail/optimizer_config.h>
#include <wick/cli/detail/registry.h>
#include <wick/cli/detail/resume_config.h>
#include <wick/envs/transforms.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>

#include <ATen/Parallel.h>

namespace wick::detail {
namespace {

/// Runs `build`, and reports the library's objections as mistakes at `key`.
template <class Build>
auto blaming(const Config& section, const std::string& key, Build build) {
  try {
    return build();
  } catch (const c10::ValueError& error) {
    section.fail(key, error.msg());
  } catch (const std::system_error& error) {
    section.fail(key, error.what() + std::string("."));
  }
}

/// Returns the name of the device.
std::string read_run(const Config& root, RunOptions& run) {
  int64_t seed = 1, threads = 1;
  std::string device = "cpu";
  root.read("seed", seed, kNotNegative);
  root.read("device", device);
  root.read("threads", threads, {.low = 1, .high = 1024});
  root.read("fast_path", run.fast_path);
  root.read("total_frames", run.total_frames);
  run.seed = seed;
  run.threads = static_cast<int>(threads);
  return device;
}

/// The `env` section.
class EnvRecipe {
 public:
  EnvRecipe(const Config& section, uint64_t seed)
      : section_(section), task_(pick_named(section, named_envs())), options_{.seed = seed} {
    section.read("num_envs", options_.num_envs);
    const EnvSpec spec = task_.make()->spec();
    section.read("max_episode_steps", options_.max_episode_steps.emplace(spec.max_episode_steps),
                 kNotNegative);
    clip_actions_ = spec.action.kind() == Spec::Kind::kBounded;
    if (clip_actions_) section.read("clip_actions", clip_actions_);
    section.read("clip_rewards", clip_rewards_, kPositive);
    batch_ = blaming(section, "num_envs",
                     [&] { return std::make_shared<EnvBatch>(task_.make, options_); });
  }

  const std::string& name() const { return task_.name; }
  const BatchedEnv& batch() const { return *batch_; }

  /// They need no transforms: a policy that is not exploring keeps within its bounds, and returns
  /// are of raw rewards.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation(int64_t episodes) const {
    EnvBatchOptions fresh = options_;
    fresh.seed = derive_seed(options_.seed, "evaluation");
    fresh.num_envs = std::clamp<int64_t>(episodes, 1, 10);
    return [make = task_.make, fresh] { return std::make_shared<EnvBatch>(make, fresh); };
  }

  Environments finish(const Agent& agent, int64_t eval_episodes) const {
    TransformedEnv::Transforms transforms;
    bool normalize = false;
    if (agent.estimator) section_.read("normalize_rewards", normalize);
    if (normalize)
      transforms.push_back(std::make_shared<NormalizeReward>(agent.estimator->gamma()));
    if (clip_rewards_) transforms.push_back(std::make_shared<ClipReward>(*clip_rewards_));
    if (clip_actions_) transforms.push_back(std::make_shared<ClipAction>());

    Environments envs{batch_, evaluation(eval_episodes)};
    if (!transforms.empty())
      envs.training = std::make_shared<TransformedEnv>(batch_, std::move(transforms));
    return envs;
  }

 private:
  Config section_;
  const NamedEnv& task_;
  EnvBatchOptions options_;
  bool clip_actions_ = false;
  std::optional<double> clip_rewards_;
  std::shared_ptr<BatchedEnv> batch_;
};

OnPolicyOptions read_on_policy(const Config& section, const std::string& loss) {
  // Only the PPO losses correct for the policy having moved since the batch was collected.
  OnPolicyOptions options{.epochs = loss.ends_with("ppo") ? 4 : 1};
  section.read("steps", options.steps);
  section.read("epochs", options.epochs);
  section.read("minibatch_size", options.minibatch_size);
  return options;
}

OffPolicyOptions read_off_policy(const Config& root, int64_t total_frames) {
  OffPolicyOptions options;
  const Config loop = root.section("trainer"), replay = root.section("replay");
  loop.read("steps", options.steps);
  loop.read("warmup_frames", options.warmup_frames, kNotNegative);
  loop.read("updates_per_frame", options.updates_per_frame,
            {.low = 0, .high = 1e6, .open_low = true});
  loop.read("batch_size", options.batch_size);
  loop.read("offline", options.offline);
  replay.read("capacity", options.replay.capacity);
  replay.read("n_step", options.replay.n_step, {.low = 1, .high = 10'000});
  if (std::string device; replay.has("device")) {
    replay.read("device", device);
    options.replay.device = blaming(replay, "device", [&] { return Device(device); });
  }
  bool prioritized = false;
  replay.read("prioritized", prioritized);
  if (!prioritized) return options;
  PriorityOptions& priority = options.replay.priority.emplace();
  replay.read("alpha", priority.alpha, kFraction);
  replay.read_scheduled("beta", priority.beta, options.beta_schedule, total_frames, kFraction);
  replay.read("eps", priority.eps, kNotNegative);
  return options;
}

/// A path that the config may give. It is empty if it does not.
std::filesystem::path read_source(const Config& section) {
  std::string path;
  std::optional<double> unset;
  section.has_value("from") ? section.read("from", path) : section.read("from", unset);
  return path;
}

/// `source` is a run's folder, a saved policy, or the PyTorch state dict of the policy's network.
void load_initial_policy(const Agent& agent, std::filesystem::path source) {
  if (is_directory(source)) source /= kPolicyFile;
  const auto* actor = dynamic_cast<const NetworkPolicy*>(agent.policy.get());
  auto [tensors, metadata] = load_safetensors(source);
  // Weights of the right shapes still mean something else under another activation or head.
  const std::string saved = metadata["wick.architecture"];
  if (!saved.empty()) check_same_architecture(saved, describe_policy(*agent.policy));
  const bool whole = std::ranges::any_of(
      tensors, [](const auto& entry) { return entry.first.starts_with("network."); });
  whole || !actor ? load_weights(*agent.policy, source) : load_weights(*actor->network(), source);
  agent.loss->sync_targets();
}

/// `source` is a run's folder, or a saved replay buffer.
void load_initial_replay(OffPolicyTrainer& trainer, const std::filesystem::path& source) {
  const auto file = is_directory(source) ? checkpoint_replay(source / kCheckpointFile) : source;
  TORCH_CHECK_VALUE(file, "the checkpoint in ", source.string(), " has no replay buffer.");
  trainer.load_replay(*file);
}

void check_fits_checkpoint(const Config& root, const Recipe& recipe,
                           const Safetensors& checkpoint) {
  const auto config = checkpoint.metadata.find("wick.config");
  if (config != checkpoint.metadata.end() && !config->second.empty()) {
    check_resumable(root, recipe.resolved, parse_document(config->second, kCheckpointFile));
  }
  int64_t frames = 0, total = 0, envs = 0;
  for (const char* name : {"collector.frames", "idle_frames"}) {
    if (checkpoint.tensors.contains(name)) frames += checkpoint.tensors.at(name).item<int64_t>();
  }
  root.read("total_frames", total);
  root.section("env").read("num_envs", envs);
  if (total > 0 && total + envs <= frames)
    root.fail("total_frames", c10::str("the run is already at frame ", frames, "."));
}

}  // namespace

Evaluation build_evaluation(Node document, bool zero_is_default) {
  const Config root(std::move(document));
  RunOptions run;
  read_run(root, run);
  at::set_num_threads(run.threads);
  int64_t episodes = run.eval_episodes;
  root.section("eval").read("episodes", episodes, zero_is_default ? kNotNegative : kPositive);
  if (episodes == 0) episodes = run.eval_episodes;
  return {EnvRecipe(root.section("env"), run.seed).evaluation(episodes)(), episodes, run.fast_path};
}

Recipe build_recipe(Node document, const std::filesystem::path& folder,
                    const Safetensors* checkpoint) {
  const Config root(std::move(document));
  RunOptions run{.folder = folder};
  const DeviceScope device(blaming(root, "device", [&] { return Device(read_run(root, run)); }));
  at::set_num_threads(run.threads);
  torch::manual_seed(derive_seed(run.seed, "libtorch"));

  const EnvRecipe env(root.section("env"), run.seed);
  Context context(root, env.batch(), run);
  const Config loss = root.section("loss"), loop = root.section("trainer");
  const NamedLoss& algorithm = pick_named(loss, named_losses());
  Agent agent = blaming(loss, "", [&] { return algorithm.build(loss, context); });
  const OnPolicyOptions passes =
      algorithm.off_policy ? OnPolicyOptions() : read_on_policy(loop, algorithm.name);
  const OffPolicyOptions pace =
      algorithm.off_policy ? read_off_policy(root, run.total_frames) : OffPolicyOptions();
  read_optimizers(root.section("optimizer"), *agent.loss, run);
  root.section("eval").read("episodes", run.eval_episodes, kNotNegative);
  root.section("log").read(
      "every_frames", run.log_every_frames.emplace(std::max<int64_t>(run.total_frames / 100, 1)));
  const Config saving = root.section("checkpoint"), init = root.section("init");
  saving.read("every_frames", run.checkpoint.every_frames);
  if (algorithm.off_policy) saving.read("replay", run.checkpoint.replay);
  const std::filesystem::path initial_policy = read_source(init);
  const std::filesystem::path initial_replay =
      algorithm.off_policy ? read_source(root.section("replay")) : "";
  if (!initial_replay.empty() && root.section("env").has_value("clip_rewards")) {
    root.section("env").fail("clip_rewards",
                             "would not apply to the steps of replay.from. Remove one of the two.");
  }
  if (pace.offline && initial_replay.empty())
    loop.fail("offline", "an offline run needs steps to learn from. Set replay.from.");
  Environments envs = env.finish(agent, run.eval_episodes);

  Recipe recipe{.resolved = root.finish(), .title = algorithm.name + " on " + env.name()};
  run.config = to_yaml(recipe.resolved);
  if (checkpoint) {
    check_fits_checkpoint(root, recipe, *checkpoint);
  } else if (!initial_policy.empty()) {
    blaming(init, "from", [&] { load_initial_policy(agent, initial_policy); });
  }
  try {
    if (algorithm.off_policy) {
      recipe.trainer = std::make_unique<OffPolicyTrainer>(std::move(envs), std::move(agent), pace,
                                                          std::move(run));
    } else {
      recipe.trainer = std::make_unique<OnPolicyTrainer>(std::move(envs), std::move(agent), passes,
                                                         std::move(run));
    }
  } catch (const c10::ValueError& error) {  // Only sizes that do not fit in memory are left.
    if (error.msg().find("capacity") != std::string::npos)
      root.section("replay").fail("capacity", error.msg());
    loop.fail(error.msg().find("batch_size") != std::string::npos ? "batch_size" : "steps",
              error.msg());
  }
  const bool has_own_replay = checkpoint && checkpoint_replay(folder / kCheckpointFile);
  if (!initial_replay.empty() && !has_own_replay) {
    blaming(root.section("replay"), "from", [&] {
      load_initial_replay(dynamic_cast<OffPolicyTrainer&>(*recipe.trainer), initial_replay);
    });
  }
  return recipe;
}

}  // namespace wick::detail
