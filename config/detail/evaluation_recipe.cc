#include <wick/config/detail/evaluation_recipe.h>

#include <wick/config/detail/agent_config.h>
#include <wick/config/detail/env_recipe.h>
#include <wick/config/detail/groups_config.h>
#include <wick/config/detail/opponents.h>

#include <ATen/Parallel.h>

namespace wick::detail {
namespace {

/// Those of `env` that are part of the agent, or that only training has a use for.
constexpr std::array<std::string_view, 4> kTrainingKeys = {"frame_stack", "normalize_observations",
                                                           "normalize_rewards", "clip_rewards"};

void check_changed_key(const std::string& key, bool explore) {
  const std::vector<std::string> levels = Key(key).levels();
  const bool is_condition = levels[0] == "env" && levels.size() > 1 &&
                            std::ranges::count(kTrainingKeys, std::string_view(levels[1])) == 0;
  const bool is_exploration =
      levels[levels[0] == "groups" && levels.size() > 2 ? 2 : 0] == "exploration";
  if (is_condition || key == "seed" || key == "eval.episodes" || key == "eval.max_episode_steps" ||
      key == "eval.opponent" || (explore && is_exploration))
    return;
  if (key == "device")
    throw InputError("device is not a key here. Give --device, as in --device cuda.");
  throw InputError(c10::str(
      key,
      is_exploration ? " has an effect only with --explore." : " cannot change for a saved policy.",
      " An evaluation can change seed, eval.episodes, "
      "eval.max_episode_steps, eval.opponent, and the keys under "
      "env, one at a time, apart from ",
      c10::Join(", ", kTrainingKeys), "."));
}

/// An evaluation leaves much of a saved config unread, so only a change can be a mistake.
void refuse_unknown_changes(const Config& root, const std::vector<std::string>& changed_keys) {
  const auto is_changed = [&](const std::string& key) {
    return std::ranges::any_of(
        changed_keys, [&](const std::string& each) { return (each + ".").starts_with(key + "."); });
  };
  for (const char* name : {"env", "eval", "collector"}) {
    const Config section = root.section(name);
    for (const std::string& key : section.unread_keys()) {
      if (!is_changed(c10::str(name, ".", key))) section.keep(key);
    }
  }
  for (const std::string& key : root.unread_keys()) root.keep(key);
  root.finish();
}

}  // namespace

Agent build_blank_agent(const Registry& registry, Node document, const Device& device,
                        std::optional<EnvSpec> spec, int64_t num_envs) {
  const Config root(std::move(document));
  RunOptions run;
  read_run(root, run);
  const DeviceScope scope(device);
  if (!spec) spec = EnvRecipe(root, registry, run.seed).batch()->spec();
  AgentSetup setup{.run = run, .num_envs = num_envs};
  if (spec->agents) {
    if (root.has("groups") && root.has("exploration"))
      root.fail("exploration", "each group has its own. Change groups.<name>.exploration instead.");
    read_groups(root, registry, *spec->agents, setup);
  } else {
    Context context(root, registry, *spec, num_envs, run);
    setup.agent = build_agent(context);
  }
  const Config exploration = root.section("exploration");
  for (const std::string& key : exploration.unread_keys())
    exploration.fail(
        key, "this agent's exploration has no such key. `wick list exploration` shows them.");
  exploration.refuse_unknown();
  root.section("groups").refuse_unknown();
  return setup.agent;
}

Evaluation build_evaluation(const Registry& registry, Node document,
                            const EvaluationRequest& request) {
  for (const std::string& key : request.changed_keys) check_changed_key(key, request.explore);
  const Config root(std::move(document));
  RunOptions run;
  read_run(root, run);
  at::set_num_threads(run.threads);
  int64_t episodes = run.eval.episodes;
  root.section("eval").read("episodes", episodes,
                            request.zero_is_default ? kNotNegative : kPositive);
  if (episodes == 0) episodes = run.eval.episodes;
  bool fresh_envs = true;  // If not, there can be only as many as in training.
  root.section("eval").read("fresh_envs", fresh_envs);
  EvaluateOptions options{.episodes = episodes,
                          .explore = request.explore,
                          .seed = derive_seed(run.seed, "evaluation")};
  read_evaluation_limit(root.section("eval"), options.cut_after);

  const EnvRecipe env(root, registry, run.seed);
  EnvKeys keys;
  read_some(root.section("env"), keys, {"clip_actions"});
  const std::string opponent = read_eval_opponent(root, registry, false);
  refuse_unknown_changes(root, request.changed_keys);
  const int64_t size =
      env.evaluation_size(fresh_envs ? episodes : std::min(episodes, env.num_envs()));
  const std::shared_ptr<BatchedEnv> envs = env.evaluation(request.one_env ? 1 : size)();
  return {env.name(),
          envs,
          options,
          keys.clip_actions,
          run.fast_path,
          run.compile,
          load_eval_opponent(root, registry, opponent, envs->spec())};
}

}  // namespace wick::detail
