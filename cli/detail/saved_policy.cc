#include <wick/cli/detail/saved_policy.h>

#include <wick/cli/detail/inputs.h>
#include <wick/collectors/detail/episode_recorder.h>
#include <wick/config/detail/opponents.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {
namespace {

/// Nothing if the file has lost its metadata.
std::optional<EnvSpec> saved_spec(const std::filesystem::path& path) {
  if (!load_safetensors(path).metadata.contains("wick.specs")) return std::nullopt;
  return load_policy_spec(path);
}

/// The highest value of a column of the run's log, or 0.
double highest_logged(const std::filesystem::path& folder, const std::string& column) {
  double highest = 0;
  if (!exists(folder / kMetricsFile)) return highest;
  read_metrics_csv(folder / kMetricsFile, [&](const Metrics& row) {
    if (row.contains(column)) highest = std::max(highest, row.at(column));
  });
  return highest;
}

/// Only what the policy reads must be as it was, and bounds may differ.
void check_policy_fits(const Policy& policy, const EnvSpec& trained, const EnvSpec& now) {
  if (trained.agents || now.agents) return check_same_agents(trained, now);
  const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy);
  const auto check = [](const Key& key, const Spec& then, const Spec* found) {
    TORCH_CHECK_VALUE(found && has_same_layout(then, *found), "The policy was made for \"", key,
                      "\" as ", then, ", and the environment has ",
                      found ? c10::str(*found) : "no such observation",
                      ". Play it in one that has the same shapes.");
  };
  check("action", trained.action, &now.action);
  for (const auto& [key, leaf] : trained.observation) {
    if (!actor || std::ranges::count(actor->network()->in_keys(), key) > 0)
      check(key, leaf, now.observation.find(key));
  }
}

}  // namespace

std::filesystem::path policy_file_of(const std::filesystem::path& folder, bool best) {
  if (is_regular_file(folder)) {
    if (best)
      throw InputError("--best needs a run's folder, and " + folder.string() + " is a file.");
    return folder;
  }
  // A run that was started from C++ need not have a config.
  if (!exists(folder / kPolicyFile)) read_run_config(folder, {});
  const char* name = best ? kBestPolicyFile : kPolicyFile;
  if (exists(folder / name)) return folder / name;
  throw InputError(
      folder.string() + " has no " + name +
      (best ? ". Only a run with eval.every_frames keeps one." : " yet. Resume the run first."));
}

std::shared_ptr<Policy> load_run_policy(const Arguments& arguments,
                                        const std::filesystem::path& folder) {
  const std::filesystem::path path = policy_file_of(folder, arguments.best);
  return as_input([&] {
    const std::string architecture = load_safetensors(path).metadata["wick.architecture"];
    const bool has_config = path != folder && exists(folder / kConfigFile);
    if (!has_config || (!architecture.empty() && !has_custom_parts(architecture)))
      return Policy::load(path, arguments.device);
    const Agent agent = build_blank_agent(arguments.registry, read_run_config(folder, {}),
                                          arguments.device, saved_spec(path), 1);
    load_weights(*agent.policy, path);
    return agent.policy;
  });
}

Playback::Playback(const Arguments& arguments, const std::filesystem::path& folder, bool one_env,
                   const std::vector<std::string>& extra) {
  Node document = with_overrides(read_run_config(folder, arguments.overrides), extra);
  if (!arguments.episodes.empty()) {
    document["eval"]["episodes"] = {.kind = Node::Kind::kScalar,
                                    .key = "episodes",
                                    .text = arguments.episodes,
                                    .where = "--episodes"};
  }
  EvaluationRequest request{.explore = arguments.explore,
                            .zero_is_default = arguments.episodes.empty(),
                            .one_env = one_env};
  for (const std::string& assignment : arguments.overrides)
    request.changed_keys.push_back(assignment.substr(0, assignment.find('=')));

  // The saved config has the time limit that the run had, which would outrank the task's own.
  const auto changes = [&](const char* key) {
    return std::ranges::count(request.changed_keys, key) > 0;
  };
  if (!changes("env.max_episode_steps") &&
      (changes("env.name") || changes("env.kwargs.max_episode_steps")))
    apply_override(document, "env.max_episode_steps=null");

  policy_ = load_run_policy(arguments, folder);
  const std::filesystem::path path = policy_file_of(folder, arguments.best);
  as_input([&] {
    const DeviceScope beside_policy(arguments.device);
    evaluation_ = build_evaluation(arguments.registry, document, request);
    const EnvSpec& spec = evaluation_.envs->spec();
    const EnvSpec trained = saved_spec(path).value_or(spec);
    check_policy_fits(*policy_, trained, spec);
    clips_ = evaluation_.clip_actions && !spec.action.low().empty() &&
             (arguments.explore || trained.action != spec.action);
    if (!evaluation_.options.cut_after && spec.max_episode_steps == 0)
      evaluation_.options.cut_after =
          evaluation_limit(spec, highest_logged(folder, "episode_length"));
    if (!arguments.explore) return;

    // How an agent explores is in its config, and how far it has come in its log.
    const Agent agent = build_blank_agent(arguments.registry, document, arguments.device, trained,
                                          evaluation_.envs->size());
    load_weights(*agent.policy, path);
    policy_ = agent.acting();
    evaluation_.options.earlier_frames = std::llround(highest_logged(folder, "frames"));
  });
  evaluation_.options.should_stop = arguments.should_stop;
  if (evaluation_.compile) policy_->compile(*evaluation_.compile);
}

EpisodeStats Playback::play(std::shared_ptr<Transform> watcher) const {
  TransformedEnv::Transforms transforms;
  if (watcher) transforms.push_back(std::move(watcher));
  if (clips_) transforms.push_back(std::make_shared<ClipAction>());
  std::shared_ptr<BatchedEnv> envs = evaluation_.envs;
  if (!transforms.empty()) envs = std::make_shared<TransformedEnv>(envs, std::move(transforms));
  envs = evaluation_arena(std::move(envs), evaluation_.opponents, evaluation_.options.seed);
  const FastPathScope gears(evaluation_.fast_path);
  return evaluate_and_take_log(envs, policy_, evaluation_.options);
}

std::pair<NamedTensors, EpisodeStats> record_trajectories(const Arguments& arguments) {
  const Playback playback(arguments, arguments.folder, true);
  const EvaluateOptions& options = playback.evaluation().options;
  const auto recorder = std::make_shared<TrajectoryRecorder>(options.episodes, options.cut_after);
  const EpisodeStats score = playback.play(recorder);
  NamedTensors arrays = recorder->arrays();
  if (const auto& agents = playback.evaluation().envs->spec().agents)
    split_by_group(*agents, arrays);
  return {arrays, score};
}

}  // namespace wick::detail
