#include <wick/cli/detail/commands.h>

#include <wick/cli/detail/progress.h>
#include <wick/cli/detail/recipe.h>
#include <wick/cli/detail/registry.h>
#include <wick/cli/detail/signals.h>
#include <wick/core/detail/file_format.h>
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

/// Runs `read`, in which the library's objections are to files or devices that the user named.
template <class Read>
auto as_input(Read read) {
  try {
    return read();
  } catch (const c10::ValueError& error) {
    throw InputError(error.msg());
  }
}

Node read_run_config(const std::filesystem::path& folder,
                     const std::vector<std::string>& overrides) {
  if (!exists(folder / kConfigFile)) {
    throw InputError(folder.string() + " is not the folder of a run: it has no " + kConfigFile +
                     ".");
  }
  return read_config(folder / kConfigFile, overrides);
}

std::string score_text(const EpisodeStats& score) {
  return c10::str("return ", with_decimals(score.return_mean, 1), " ± ",
                  with_decimals(score.return_std, 1), " over ", score.episodes,
                  score.episodes == 1 ? " episode" : " episodes");
}

void run_recipe(const Recipe& recipe, bool resume) {
  Trainer& trainer = *recipe.trainer;
  const RunOptions& run = trainer.options();
  Progress progress(run.total_frames);
  trainer.on_log = [&](const Metrics& row) { progress.show(row); };
  trainer.on_note = [&](const std::string& line) { progress.note(line); };
  trainer.should_stop = stop_requested;
  progress.note(c10::str(recipe.title, ": ", with_commas(static_cast<double>(run.total_frames)),
                         " frames, seed ", run.seed, ", into ", run.folder.string()));
  if (resume) as_input([&] { trainer.resume(); });

  const Summary summary = trainer.train();
  if (summary.stopped) {
    progress.note(c10::str("stopped at frame ", with_commas(static_cast<double>(summary.frames)),
                           " and saved. To go on: wick resume ", run.folder.string()));
    return;
  }
  progress.note(c10::str("trained for ", with_decimals(summary.train_seconds, 1),
                         " s: ", with_commas(static_cast<double>(summary.updates)), " updates, ",
                         with_commas(summary.frames_per_second()), " frames/s"));
  if (summary.evaluation.episodes > 0) progress.note("final " + score_text(summary.evaluation));
  progress.note("saved " + (run.folder / kPolicyFile).string());
}

}  // namespace

void train_command(const Arguments& arguments) {
  catch_stop_signals();
  const std::filesystem::path folder = arguments.folder.empty()
                                           ? unused_folder(arguments.config)
                                           : std::filesystem::path(arguments.folder);
  const Recipe recipe = build_recipe(read_config(arguments.config, arguments.overrides), folder);
  as_input([&] { RunFolder::check_unused(folder); });
  run_recipe(recipe, false);
}

void resume_command(const Arguments& arguments) {
  catch_stop_signals();
  const std::filesystem::path folder = arguments.folder, path = folder / kCheckpointFile;
  Node document = read_run_config(folder, arguments.overrides);
  std::optional<Safetensors> checkpoint;
  if (exists(path)) checkpoint = as_input([&] { return kCheckpointFormat.load(path); });
  run_recipe(build_recipe(std::move(document), folder, checkpoint ? &*checkpoint : nullptr), true);
}

void eval_command(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.folder, path = folder / kPolicyFile;
  Node document = read_run_config(folder, {});
  if (!arguments.episodes.empty()) {
    document["eval"]["episodes"] = {.kind = Node::Kind::kScalar,
                                    .key = "episodes",
                                    .text = arguments.episodes,
                                    .where = "--episodes"};
  }
  const Evaluation evaluation = build_evaluation(std::move(document), arguments.episodes.empty());
  if (!exists(path))
    throw InputError(folder.string() + " has no " + kPolicyFile + " yet. Resume the run first.");
  const auto policy = as_input([&] { return Policy::load(path, arguments.device); });
  const FastPathScope gears(evaluation.fast_path);
  std::cout << score_text(evaluate(evaluation.envs, policy, {.episodes = evaluation.episodes}))
            << '\n';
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
