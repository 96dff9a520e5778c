// The commands that use a saved policy.
#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/config/detail/recipe.h>
#include <wick/config/detail/spelling.h>
#include <wick/export/export.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

#include <iostream>

namespace wick::detail {
namespace {

std::filesystem::path policy_file_of(const Arguments& arguments) {
  std::filesystem::path folder = arguments.folder;
  if (is_regular_file(folder) && !arguments.best) return folder;
  // A run that was started from C++ need not have a config.
  if (!exists(folder / kPolicyFile)) read_run_config(folder, {});
  const char* name = arguments.best ? kBestPolicyFile : kPolicyFile;
  if (exists(folder / name)) return folder / name;
  throw InputError(folder.string() + " has no " + name +
                   (arguments.best ? ". Only a run with eval.every_frames keeps one."
                                   : " yet. Resume the run first."));
}

/// A policy with parts of the user's own, or one that has lost its description in Python, is built
/// again from the run's config. Without a config, `Policy::load` says what to do.
std::shared_ptr<Policy> load_run_policy(const Arguments& arguments,
                                        const std::filesystem::path& path) {
  return as_input([&] {
    const std::string architecture = load_safetensors(path).metadata["wick.architecture"];
    const bool has_config = exists(std::filesystem::path(arguments.folder) / kConfigFile);
    if (!has_config || (!architecture.empty() && !has_custom_parts(architecture)))
      return Policy::load(path, arguments.device);
    auto policy =
        build_policy(arguments.registry, read_run_config(arguments.folder, {}), arguments.device);
    load_weights(*policy, path);
    return policy;
  });
}

void check_evaluation_keys(const std::vector<std::string>& overrides) {
  const std::vector<std::string> keys = {
      "seed",       "eval.episodes", "eval.max_episode_steps", "env.max_episode_steps",
      "env.import", "env.python",    "env.processes"};
  for (const std::string& assignment : overrides) {
    if (std::ranges::count(keys, assignment.substr(0, assignment.find('='))) == 0)
      throw InputError(c10::str("argument \"", assignment, "\": eval can change only ",
                                c10::Join(", ", keys), "."));
  }
}

/// The highest episode_length in the run's log.
double training_length(const std::filesystem::path& folder) {
  double longest = 0;
  if (!exists(folder / kMetricsFile)) return longest;
  read_metrics_csv(folder / kMetricsFile, [&](const Metrics& row) {
    if (row.contains("episode_length")) longest = std::max(longest, row.at("episode_length"));
  });
  return longest;
}

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !name.empty() && is_letter(name[0]) ? name : "policy" + name;
}

}  // namespace

void eval_command(const Arguments& arguments) {
  check_evaluation_keys(arguments.overrides);
  Node document = read_run_config(arguments.folder, arguments.overrides);
  if (!arguments.episodes.empty()) {
    document["eval"]["episodes"] = {.kind = Node::Kind::kScalar,
                                    .key = "episodes",
                                    .text = arguments.episodes,
                                    .where = "--episodes"};
  }
  const auto policy = load_run_policy(arguments, policy_file_of(arguments));
  Evaluation evaluation = as_input([&] {
    return build_evaluation(arguments.registry, std::move(document), arguments.episodes.empty());
  });
  const EnvSpec& spec = evaluation.envs->spec();
  if (!evaluation.options.cut_after && spec.max_episode_steps == 0)
    evaluation.options.cut_after = evaluation_limit(spec, training_length(arguments.folder));
  if (evaluation.compile) policy->compile(*evaluation.compile);
  const FastPathScope gears(evaluation.fast_path);
  std::cout << score_text(evaluate(evaluation.envs, policy, evaluation.options)) << '\n';
}

void export_command(const Arguments& arguments) {
  const std::filesystem::path out = arguments.out;
  const std::string format = lower_case(out.extension().string());
  if (format != ".onnx" && format != ".h")
    throw InputError("--out must end in .onnx or .h, found \"" + arguments.out + "\".");
  if (format != ".h" && !arguments.prefix.empty())
    throw InputError("--prefix applies only to a C header.");
  if (!is_directory(absolute(out).parent_path()))
    throw InputError("--out: there is no folder " + out.parent_path().string() +
                     ". Create it first.");

  const std::filesystem::path path = policy_file_of(arguments);
  as_input([&] {
    const auto policy =
        path == arguments.folder ? Policy::load(path) : load_run_policy(arguments, path);
    const EnvSpec spec = load_policy_spec(path);
    if (format == ".onnx") return export_onnx(out, *policy, spec);
    export_c_header(
        out, *policy, spec,
        {arguments.prefix.empty() ? as_identifier(out.stem().string()) : arguments.prefix});
  });
  std::cout << "wrote " << out.string() << '\n';
}

}  // namespace wick::detail
