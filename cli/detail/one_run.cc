#include <wick/cli/detail/one_run.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/config/detail/spelling.h>
#include <wick/core/detail/file_format.h>
#include <wick/trainers/detail/rank_checkpoint.h>
#include <wick/trainers/detail/run_folder.h>

#include <c10/util/ScopeExit.h>

namespace wick::detail {
namespace {

const char* early_end_advice(const EvalOptions& eval, const Summary& summary) {
  if (eval.target_return && summary.best_return >= *eval.target_return)
    return ", on reaching the target. To go on, resume with eval.target_return=null";
  return eval.patience ? ". To go on, resume with eval.patience=null" : "";
}

std::string resume_advice(const std::string& program, const std::filesystem::path& folder) {
  if (program.empty()) return "";
  const int ranks = communicator().size();
  return c10::str(" To go on: ", ranks > 1 ? c10::str("mpirun -n ", ranks, " ") : "", program,
                  " resume ", shell_word(folder.string()));
}

}  // namespace

NewFolder::NewFolder(const Arguments& arguments) {
  const std::filesystem::path base = "runs" / std::filesystem::path(arguments.config).stem();
  claimed_ = arguments.folder.empty() && communicator().rank() == 0;
  made_parent_ = claimed_ && !exists(base.parent_path());
  path_ = communicator().gather(claimed_ ? RunFolder::claim_new_folder(base).string()
                                         : arguments.folder)[0];
}

NewFolder::~NewFolder() {
  std::error_code not_empty;
  if (claimed_) std::filesystem::remove(path_, not_empty);
  if (made_parent_) std::filesystem::remove(path_.parent_path(), not_empty);
}

Recipe recipe_to_start(const Arguments& arguments, const Node& document,
                       const std::filesystem::path& folder) {
  Recipe recipe = build_new_recipe(arguments.registry, document, folder);
  if (communicator().rank() == 0) as_input([&] { RunFolder::check_unused(folder); });
  return recipe;
}

Recipe recipe_to_resume(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.folder, path = folder / kCheckpointFile;
  Node document = read_run_config(folder, arguments.overrides);
  std::optional<Safetensors> checkpoint;
  if (exists(path)) checkpoint = as_input([&] { return kCheckpointFormat.load(path); });
  if (checkpoint) as_input([&] { check_same_ranks(*checkpoint); });
  return build_recipe(arguments.registry, std::move(document), folder,
                      checkpoint ? &*checkpoint : nullptr);
}

Summary run_recipe(const Arguments& arguments, const Recipe& recipe, bool resume,
                   const std::function<void(const Metrics&)>& on_log) {
  Trainer& trainer = *recipe.trainer;
  const RunOptions& run = trainer.options();
  trainer.should_stop = trainer.should_interrupt = arguments.should_stop;
  if (communicator().rank() > 0) {
    if (resume) as_input([&] { trainer.resume(); });
    return trainer.train();
  }
  Progress progress(run.total_frames, arguments.output);
  trainer.on_log = [&](const Metrics& row) {
    progress.show(row);
    if (on_log) on_log(row);
  };
  trainer.on_note = [&](const std::string& line) { progress.note(line); };
  const auto stop_reporting = c10::make_scope_exit([&] {
    trainer.on_log = nullptr;
    trainer.on_note = nullptr;
  });
  progress.note(c10::str(
      recipe.title, ": ", with_commas(static_cast<double>(run.total_frames)), " frames, seed ",
      run.seed, communicator().size() > 1 ? c10::str(", ", communicator().size(), " ranks") : "",
      ", into ", run.folder.string()));
  for (const std::string& note : recipe.notes) progress.note("note: " + note);
  if (resume) as_input([&] { trainer.resume(); });

  const Summary summary = trainer.train();
  if (summary.stopped) {
    progress.note(c10::str("stopped at frame ", with_commas(static_cast<double>(summary.frames)),
                           " and saved.", resume_advice(arguments.program, run.folder)));
    return summary;
  }
  if (summary.ended_early) {
    progress.note(c10::str("ended early, at frame ",
                           with_commas(static_cast<double>(summary.frames)),
                           early_end_advice(run.eval, summary)));
  }
  progress.note(c10::str("trained for ", with_decimals(summary.train_seconds, 1),
                         " s: ", with_commas(static_cast<double>(summary.updates)), " updates, ",
                         with_commas(summary.frames_per_second()), " frames/s"));
  if (summary.evaluation.episodes > 0) progress.note("final " + score_text(summary.evaluation));
  arguments.output << logged_text(summary.evaluation.logged);
  if (summary.best_return) {
    progress.note(c10::str("best return ", with_decimals(*summary.best_return, 1), " at frame ",
                           with_commas(static_cast<double>(summary.best_frames)), ", kept as ",
                           kBestPolicyFile));
  }
  progress.note("saved " + (run.folder / kPolicyFile).string());
  return summary;
}

}  // namespace wick::detail
