#include <wick/config/detail/recipe.h>
#include <wick/core/detail/memory.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/env_recipe.h>
#include <wick/config/detail/resume_config.h>

#include <wick/config/detail/agent_config.h>
#include <wick/config/detail/data_only.h>
#include <wick/config/detail/edition.h>
#include <wick/config/detail/opponents.h>
#include <wick/config/detail/sources.h>
#include <wick/config/detail/spelling.h>
#include <wick/config/detail/unknown_key.h>
#include <wick/export/detail/obstacle.h>
#include <wick/modules/detail/architecture.h>
#include <wick/trainers/checkpoint.h>
#include <wick/trainers/detail/groups.h>
#include <wick/trainers/detail/run_folder.h>

#include <ATen/Parallel.h>

namespace wick::detail {
namespace {

/// Of each environment.
int64_t batch_steps(const AgentSetup& setup) {
  if (!setup.groups.empty()) return common_steps(setup.groups);
  return std::visit([](const auto& loop) { return loop.steps; }, setup.loop);
}

void check_fits_checkpoint(const Config& root, const Recipe& recipe, const Safetensors& checkpoint,
                           int64_t loop_steps) {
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
  if (workers > 0) steps = loop_steps;  // Workers never cut a batch short.
  root.read("total_frames", total);
  root.section("env").read("num_envs", envs);
  if (total > 0 && total + envs * steps * ranks <= frames)
    root.fail("total_frames", c10::str("the run is already at frame ", frames, "."));
}

Environments finish_joint_envs(const Config& root, const Registry& registry, EnvRecipe& env,
                               const AgentSetup& setup, bool fresh) {
  const auto opponents = load_eval_opponent(
      root, registry, read_eval_opponent(root, registry, fresh && setup.self_play),
      env.batch()->spec());
  if (!fresh) root.section("eval").note_unused("opponent", "without eval.fresh_envs");
  Environments envs = env.finish(setup.agent, batch_steps(setup), setup.run.eval, fresh,
                                 setup.self_play.has_value());
  if (!fresh) return envs;
  envs.evaluation = [make = envs.evaluation, opponents,
                     seed = derive_seed(setup.run.seed, "evaluation")] {
    return evaluation_arena(make(), opponents, seed);
  };
  return envs;
}

/// Makes the environments, once what the config asks of them is known to fit the agent.
Environments finish_envs(const Config& root, const Registry& registry, EnvRecipe& env,
                         const AgentSetup& setup) {
  EvalKeys eval;
  root.section("eval").read(eval.fields());
  const auto* off_policy = std::get_if<OffPolicyOptions>(&setup.loop);
  if (off_policy && root.section("replay").has_value("from") &&
      root.section("env").has_value("clip_rewards"))
    root.section("env").fail("clip_rewards",
                             "would not apply to the steps of replay.from. Remove one of the two.");
  if (std::ranges::count(root.section("env").unread_keys(), "action") > 0 &&
      root.section("replay").has_value("from"))
    root.section("env").fail("action",
                             "is for a run without an environment. Remove it, or env.name.");
  if (env.has_workers() && !eval.fresh_envs)
    root.section("eval").fail(
        "fresh_envs", "cannot be false with workers, which keep their environments to themselves.");
  if (env.has_workers() && off_policy && off_policy->offline)
    root.section("collector").fail("workers", "an offline run collects nothing. Set it to 0.");
  if (!setup.groups.empty()) return finish_joint_envs(root, registry, env, setup, eval.fresh_envs);
  return env.finish(setup.agent, batch_steps(setup), setup.run.eval, eval.fresh_envs);
}

/// Such as "clip_ppo", or "mappo and dqn" for groups that differ.
std::string losses_in_words(const Node& resolved) {
  std::vector<std::string> names;
  const auto add = [&](const Node& section) {
    const Node* loss = section.find("loss");
    if (loss && std::ranges::count(names, loss->find("name")->text) == 0)
      names.push_back(loss->find("name")->text);
  };
  add(resolved);
  if (const Node* groups = resolved.find("groups")) std::ranges::for_each(groups->children, add);
  return c10::Join(" and ", names);
}

/// As `make_trainer`, with each error reported at its key.
std::unique_ptr<Trainer> checked_trainer(const Config& root, Environments envs, AgentSetup setup,
                                         InitialSteps& steps) {
  const bool has_steps = !std::exchange(setup.replay_from, {}).empty();
  std::unique_ptr<Trainer> trainer;
  try {
    trainer = make_trainer(std::move(envs), std::move(setup));
  } catch (const TooLarge& error) {
    root.section(error.option() == "capacity" ? "replay" : "trainer")
        .fail(error.option(), error.msg());
  } catch (const c10::ValueError& error) {
    root.fail("", error.msg());
  }
  // Only an off-policy setup has any.
  if (has_steps) steps.load_into(static_cast<OffPolicyTrainer&>(*trainer));
  return trainer;
}

Recipe build_in_its_edition(const Registry& registry, Node document,
                            const std::filesystem::path& folder, const Safetensors* checkpoint) {
  const Config root(std::move(document));
  AgentSetup setup{.run = {.folder = folder}};
  const std::string device_name = read_run(root, setup.run);
  const DeviceScope device(read_device(root, device_name));
  at::set_num_threads(setup.run.threads);
  torch::manual_seed(derive_seed(setup.run.seed, "libtorch"));

  InitialSteps steps(root, checkpoint);
  std::optional<EnvSpec> data_spec;
  if (is_data_only(root, registry))
    data_spec = read_data_spec(root, steps, checkpoint ? folder / kPolicyFile : "");
  EnvRecipe env(root, registry, setup.run.seed, data_spec);
  const EnvSpec spec = env.batch()->spec();
  setup.num_envs = env.batch()->size();
  setup.run.curriculum = env.curriculum();
  const WarmStart warm_start =
      read_agent(root, registry, spec, steps, setup, data_spec.has_value());
  if (!checkpoint) load_warm_start(root, registry, warm_start, setup, spec, env.batch());
  Environments envs = finish_envs(root, registry, env, setup);
  Recipe recipe{.resolved = root.finish()};
  recipe.title = losses_in_words(recipe.resolved) + " on " + (data_spec ? "data" : env.name());
  setup.run.config = to_yaml(recipe.resolved);

  std::optional<std::string> unexportable;
  if (checkpoint) {
    check_fits_checkpoint(root, recipe, *checkpoint, batch_steps(setup));
    if (!setup.replay_from.empty() && checkpoint_replay(folder / kCheckpointFile))
      setup.replay_from.clear();
  } else if (has_custom_parts(describe_policy(*setup.agent.policy))) {
    unexportable = export_obstacle(*setup.agent.policy, spec);
  }
  recipe.trainer = checked_trainer(root, std::move(envs), std::move(setup), steps);

  if (!checkpoint) recipe.notes = root.notes();  // A resumed run has heard them before.
  if (unexportable) recipe.notes.push_back(*unexportable + " Training goes on.");
  if (lower_case(device_name) == "auto")
    recipe.notes.push_back("device auto chose " + default_device().str());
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
    const Node* loss = document.find("loss");
    if (!loss || !loss->find("name") || document.find("groups")) throw;
    throw error.explained(registry, loss->find("name")->text);
  }
}

}  // namespace wick::detail
