#include <wick/cli/detail/commands.h>

#include <wick/cli/detail/progress.h>
#include <wick/cli/detail/recipe.h>
#include <wick/cli/detail/registry.h>
#include <wick/trainers/detail/run_folder.h>

#include <iomanip>
#include <iostream>

namespace wick::detail {
namespace {

Node read_config(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  Node document = load_document(path);
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return document;
}

/// runs/<recipe>, or else runs/<recipe>_2 and so on.
std::filesystem::path unused_folder(const std::filesystem::path& config) {
  const std::string base = "runs/" + config.stem().string();
  std::filesystem::path folder = base;
  for (int n = 2; exists(folder); ++n) folder = base + "_" + std::to_string(n);
  return folder;
}

void run_recipe(const Recipe& recipe) {
  Trainer& trainer = *recipe.trainer;
  const RunOptions& run = trainer.options();
  Progress progress(run.total_frames);
  trainer.on_log = [&](const Metrics& row) { progress.show(row); };
  trainer.on_note = [&](const std::string& line) { progress.note(line); };
  progress.note(c10::str(recipe.title, ": ", with_commas(static_cast<double>(run.total_frames)),
                         " frames, seed ", run.seed, ", into ", run.folder.string()));

  const Summary summary = trainer.train();
  progress.note(c10::str("trained for ", with_decimals(summary.train_seconds, 1),
                         " s: ", with_commas(static_cast<double>(summary.updates)), " updates, ",
                         with_commas(summary.frames_per_second()), " frames/s"));
  if (const EpisodeStats& score = summary.evaluation; score.episodes > 0) {
    progress.note(c10::str("final return ", with_decimals(score.return_mean, 1), " ± ",
                           with_decimals(score.return_std, 1), " over ", score.episodes,
                           " episodes"));
  }
  progress.note("saved " + (run.folder / "policy.safetensors").string());
}

}  // namespace

void train_command(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.folder.empty()
                                           ? unused_folder(arguments.config)
                                           : std::filesystem::path(arguments.folder);
  const Recipe recipe = build_recipe(read_config(arguments.config, arguments.overrides), folder);
  try {
    RunFolder::check_unused(folder);
  } catch (const c10::ValueError& error) {
    throw InputError(error.msg());
  }
  run_recipe(recipe);
}

void check_command(const Arguments& arguments) {
  std::cout << to_yaml(build_recipe(read_config(arguments.config, arguments.overrides)).resolved);
}

void list_command() {
  std::cout << std::left << "Environments (env.name)\n";
  for (const NamedEnv& env : named_envs()) {
    const EnvSpec spec = env.make()->spec();
    std::cout << "  " << std::setw(26) << env.name << spec.observation.begin()->spec.numel()
              << " observations; action " << spec.action << '\n';
  }
  std::cout << "\nLosses (loss.name)\n";
  for (const NamedLoss& loss : named_losses()) {
    std::cout << "  " << std::setw(26) << loss.name << loss.summary << '\n';
  }
  std::cout << "\nEstimators (estimator.name)\n  " << c10::Join(", ", kEstimatorNames) << '\n';
  std::cout << "\nOptimizers (optimizer.name)\n  " << c10::Join(", ", kOptimizerNames) << '\n';
}

}  // namespace wick::detail
