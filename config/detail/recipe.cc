#include <wick/config/detail/recipe.h>
#include <wick/core/detail/memory.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/env_recipe.h>
#include <wick/config/detail/loop_config.h>
#include <wick/config/detail/optimizer_config.h>
#include <wick/config/detail/resume_config.h>

#include <wick/config/detail/edition.h>
#include <wick/config/detail/sources.h>
#include <wick/config/detail/spelling.h>
#include <wick/config/detail/unknown_key.h>
#include <wick/core/detail/action_parts.h>
#include <wick/export/detail/obstacle.h>
#include <wick/modules/detail/architecture.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>

#include <ATen/Parallel.h>

namespace wick::detail {
namespace {

/// Returns the name of the device.
std::string read_run(const Config& root, RunOptions& run) {
  int64_t seed = 1, threads = 1;
  std::string device = "cpu";
  root.edition();
  root.read("seed", seed, kNotNegative);
  root.read("device", device);
  root.read("threads", threads, {.low = 1, .high = 1024});
  root.read("fast_path", run.fast_path);
  root.read("compile", run.compile);
  if (!run.fast_path && run.compile == true) root.note_unused("compile", "without fast_path");
  root.read("total_frames", run.total_frames);
  run.seed = seed;
  run.threads = static_cast<int>(threads);
  return device;
}

void read_evaluation_limit(const Config& section, std::optional<int64_t>& limit) {
  if (section.edition() == 1) limit = EvaluateOptions().max_steps;
  section.read("max_episode_steps", limit);
}

void read_evaluation(const Config& section, EvalOptions& eval) {
  section.read("episodes", eval.episodes, kNotNegative);
  read_evaluation_limit(section, eval.max_episode_steps);
  section.read("every_frames", eval.every_frames);
  // Only a saved config, whose evaluations a resumed run turns off, has the rest with a null.
  const bool turned_off = section.has("every_frames") && section.has("periodic_episodes");
  if (!eval.every_frames && !turned_off) {
    for (const char* key : {"periodic_episodes", "target_return", "patience"}) {
      if (section.has(key))
        section.fail(key, "applies to evaluations during the run. Set eval.every_frames too.");
    }
    return;
  }
  section.read("periodic_episodes", eval.periodic_episodes);
  section.read("target_return", eval.target_return);
  section.read("patience", eval.patience);
  if (!eval.every_frames)
    eval = {.episodes = eval.episodes, .max_episode_steps = eval.max_episode_steps};
}

Agent build_agent(const Registry::LossEntry& algorithm, const Config& loss, Context& context) {
  Agent agent = blaming(loss, "", [&] { return algorithm.build(loss, context); });
  if (!agent.loss || !agent.policy)
    loss.fail("name", "its factory must return both a loss and a policy.");
  agent.loss->to(context.device());  // LibTorch's own layers start on the CPU.
  agent.acting()->to(context.device());
  return agent;
}

/// A loss of the first release knows nothing of starts. If the config settles its edition, a policy
/// of the user's own is trusted to.
void check_starts(const Config& loss, const Policy& policy, const Spec& action,
                  bool settles_edition) {
  const std::vector<int64_t> starts = starts_of(policy);
  if (!has_start(action.starts()) || starts == action.starts() ||
      (starts.empty() && settles_edition))
    return;
  const std::string reason = c10::str(
      "the action is ", action, ", and the loss's policy counts from 0. Give its actor that start");
  in_this_edition(reason, [&] { loss.fail("name", reason + "."); });
}

void check_fits_checkpoint(const Config& root, const Recipe& recipe,
                           const Safetensors& checkpoint) {
  const auto config = checkpoint.metadata.find("wick.config");
  if (config != checkpoint.metadata.end() && !config->second.empty()) {
    check_resumable(root, recipe.resolved, parse_document(config->second, kCheckpointFile));
  }
  int64_t total = 0, envs = 0;
  const auto count = [&](const char* name) {
    return checkpoint.tensors.contains(name) ? checkpoint.tensors.at(name).item<int64_t>() : 0;
  };
  const int64_t ranks = communicator().size(),
                frames = count("collector.frames") * ranks + count("idle_frames");
  int64_t workers = 0, steps = 1;
  root.section("collector").read("workers", workers, kNotNegative);
  if (workers > 0)
    root.section("trainer").read("steps", steps);  // Workers never cut a batch short.
  root.read("total_frames", total);
  root.section("env").read("num_envs", envs);
  if (total > 0 && total + envs * steps * ranks <= frames)
    root.fail("total_frames", c10::str("the run is already at frame ", frames, "."));
}

}  // namespace

std::shared_ptr<Policy> build_policy(const Registry& registry, Node document,
                                     const Device& device) {
  const Config root(std::move(document));
  RunOptions run;
  read_run(root, run);
  const DeviceScope scope(device);
  EnvRecipe env(root, registry, run.seed);
  Context context(root, registry, env.batch(), run);
  const Config loss = root.section("loss");
  return build_agent(pick_named(loss, registry.losses()), loss, context).policy;
}

Evaluation build_evaluation(const Registry& registry, Node document, bool zero_is_default) {
  const Config root(std::move(document));
  RunOptions run;
  read_run(root, run);
  at::set_num_threads(run.threads);
  int64_t episodes = run.eval.episodes;
  root.section("eval").read("episodes", episodes, zero_is_default ? kNotNegative : kPositive);
  if (episodes == 0) episodes = run.eval.episodes;
  bool fresh_envs = true;  // If not, there can be only as many as in training.
  root.section("eval").read("fresh_envs", fresh_envs);
  EvaluateOptions options{.episodes = episodes};
  read_evaluation_limit(root.section("eval"), options.cut_after);
  const EnvRecipe env(root, registry, run.seed);
  const int64_t size =
      env.evaluation_size(fresh_envs ? episodes : std::min(episodes, env.num_envs()));
  return {env.evaluation(size)(), options, run.fast_path, run.compile};
}

namespace {

Recipe build_in_its_edition(const Registry& registry, Node document,
                            const std::filesystem::path& folder, const Safetensors* checkpoint) {
  const bool settles_edition = document.find("edition") != nullptr;
  const Config root(std::move(document));
  RunOptions run{.folder = folder};
  const std::string device_name = read_run(root, run);
  const DeviceScope device(blaming(root, "device", [&] { return Device(device_name); }));
  at::set_num_threads(run.threads);
  torch::manual_seed(derive_seed(run.seed, "libtorch"));

  EnvRecipe env(root, registry, run.seed);
  Context context(root, registry, env.batch(), run);
  const Config loss = root.section("loss"), loop = root.section("trainer");
  const Registry::LossEntry& algorithm = pick_named(loss, registry.losses());
  const bool off_policy = algorithm.loop == Loop::kOffPolicy;
  Agent agent = build_agent(algorithm, loss, context);
  check_starts(loss, *agent.policy, context.spec().action, settles_edition);
  const OnPolicyOptions passes =
      off_policy ? OnPolicyOptions() : read_on_policy(loop, algorithm, agent);
  const OffPolicyOptions pace =
      off_policy ? read_off_policy(root, agent, run.total_frames) : OffPolicyOptions();
  read_optimizers(root.section("optimizer"), *agent.loss, run);
  read_evaluation(root.section("eval"), run.eval);
  bool fresh_envs = true;
  root.section("eval").read("fresh_envs", fresh_envs);
  root.section("log").read(
      "every_frames", run.log.every_frames.emplace(std::max<int64_t>(run.total_frames / 100, 1)));
  const Config saving = root.section("checkpoint"), init = root.section("init");
  saving.read("every_frames", run.checkpoint.every_frames);
  if (off_policy) saving.read("replay", run.checkpoint.replay);
  const std::filesystem::path initial_policy = read_source(init);
  const std::filesystem::path initial_replay =
      off_policy ? read_source(root.section("replay")) : "";
  if (!initial_replay.empty() && root.section("env").has_value("clip_rewards")) {
    root.section("env").fail("clip_rewards",
                             "would not apply to the steps of replay.from. Remove one of the two.");
  }
  if (pace.offline && initial_replay.empty())
    loop.fail("offline", "an offline run needs steps to learn from. Set replay.from.");
  if (env.has_workers() && !fresh_envs)
    root.section("eval").fail(
        "fresh_envs", "cannot be false with workers, which keep their environments to themselves.");
  if (env.has_workers() && pace.offline)
    root.section("collector").fail("workers", "an offline run collects nothing. Set it to 0.");
  Environments envs =
      env.finish(agent, off_policy ? pace.steps : passes.steps, run.eval, fresh_envs);

  Recipe recipe{.resolved = root.finish(), .title = algorithm.name + " on " + env.name()};

  run.pretrained = !initial_policy.empty();
  run.config = to_yaml(recipe.resolved);
  if (checkpoint) {
    check_fits_checkpoint(root, recipe, *checkpoint);
  } else if (!initial_policy.empty()) {
    load_initial_policy(init, agent, initial_policy, settles_edition);
  }
  std::optional<std::string> unexportable;
  if (!checkpoint && has_custom_parts(describe_policy(*agent.policy)))
    unexportable = export_obstacle(*agent.policy, context.spec());
  try {
    if (off_policy) {
      recipe.trainer = std::make_unique<OffPolicyTrainer>(std::move(envs), std::move(agent), pace,
                                                          std::move(run));
    } else {
      recipe.trainer = std::make_unique<OnPolicyTrainer>(std::move(envs), std::move(agent), passes,
                                                         std::move(run));
    }
  } catch (const TooLarge& error) {
    (error.option() == "capacity" ? root.section("replay") : loop)
        .fail(error.option(), error.msg());
  } catch (const c10::ValueError& error) {
    root.fail("", error.msg());
  }
  const bool has_own_replay = checkpoint && checkpoint_replay(folder / kCheckpointFile);
  if (!initial_replay.empty() && !has_own_replay) {
    load_initial_replay(root.section("replay"), dynamic_cast<OffPolicyTrainer&>(*recipe.trainer),
                        context.spec().action, initial_replay);
  }
  if (!checkpoint) recipe.notes = root.notes();  // A resumed run has heard them before.
  if (unexportable) recipe.notes.push_back(*unexportable + " Training goes on.");
  if (lower_case(device_name) == "auto")
    recipe.notes.push_back("device auto chose " + context.device().str());
  return recipe;
}

}  // namespace

// A config of the first release names no edition, and goes on working with that release's files.
Recipe build_recipe(const Registry& registry, Node document, const std::filesystem::path& folder,
                    const Safetensors* checkpoint) {
  try {
    return build_in_its_edition(registry, document, folder, checkpoint);
  } catch (const NotThisEdition& error) {
    const bool is_settled = document.find("edition") != nullptr;
    std::erase_if(document.children, [](const Node& entry) { return entry.key == "edition"; });
    std::optional<Recipe> recipe;
    try {
      recipe = build_in_its_edition(registry, with_saved_edition(std::move(document)), folder,
                                    checkpoint);
    } catch (const InputError&) {
      throw InputError(error.what());
    }
    if (is_settled) throw InputError(c10::str(error.what(), " It fits with edition: 1."));
    recipe->notes.push_back("this run has edition 1, the defaults of the first release, because " +
                            error.reason());
    return std::move(*recipe);
  }
}

Recipe build_new_recipe(const Registry& registry, const Node& document,
                        const std::filesystem::path& folder) {
  try {
    return build_recipe(registry, document, folder);
  } catch (const UnknownKey& error) {
    throw error.explained(registry, document.find("loss")->find("name")->text);
  }
}

}  // namespace wick::detail
