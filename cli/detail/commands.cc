#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep.h>
#include <wick/distributed/mpi.h>
#include <wick/trainers/detail/rank_checkpoint.h>
#include <thread>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/config/detail/recipe.h>

#include <wick/config/detail/spelling.h>
#include <wick/core/detail/file_format.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/detail/signals.h>

#include <iomanip>
#include <iostream>

namespace wick::detail {
namespace {

/// The folder of a new run: --out, or else the first of runs/<recipe>, runs/<recipe>_2 and so on
/// that is free. Such a one is claimed at once, and given up again if nothing is written to it.
class NewFolder {
 public:
  explicit NewFolder(const Arguments& arguments) {
    const std::filesystem::path base = "runs" / std::filesystem::path(arguments.config).stem();
    claimed_ = arguments.folder.empty() && communicator().rank() == 0;
    made_parent_ = claimed_ && !exists(base.parent_path());
    path_ = communicator().gather(claimed_ ? RunFolder::claim_new_folder(base).string()
                                           : arguments.folder)[0];
  }
  ~NewFolder() {
    std::error_code not_empty;
    if (claimed_) std::filesystem::remove(path_, not_empty);
    if (made_parent_) std::filesystem::remove(path_.parent_path(), not_empty);
  }
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool claimed_, made_parent_;
};

const char* early_end_advice(const EvalOptions& eval, const Summary& summary) {
  if (eval.target_return && summary.best_return >= *eval.target_return)
    return ", on reaching the target. To go on, resume with eval.target_return=null";
  return eval.patience ? ". To go on, resume with eval.patience=null" : "";
}

void run_recipe(const Arguments& arguments, const Recipe& recipe, bool resume) {
  Trainer& trainer = *recipe.trainer;
  const RunOptions& run = trainer.options();
  trainer.should_stop = trainer.should_interrupt = stop_requested;
  if (communicator().rank() > 0) {
    if (resume) as_input([&] { trainer.resume(); });
    trainer.train();
    return;
  }
  Progress progress(run.total_frames);
  trainer.on_log = [&](const Metrics& row) { progress.show(row); };
  trainer.on_note = [&](const std::string& line) { progress.note(line); };
  progress.note(c10::str(
      recipe.title, ": ", with_commas(static_cast<double>(run.total_frames)), " frames, seed ",
      run.seed, communicator().size() > 1 ? c10::str(", ", communicator().size(), " ranks") : "",
      ", into ", run.folder.string()));
  for (const std::string& note : recipe.notes) progress.note("note: " + note);
  if (resume) as_input([&] { trainer.resume(); });

  const Summary summary = trainer.train();
  if (summary.stopped) {
    progress.note(c10::str(
        "stopped at frame ", with_commas(static_cast<double>(summary.frames)),
        " and saved. To go on: ",
        communicator().size() > 1 ? c10::str("mpirun -n ", communicator().size(), " ") : "",
        arguments.program, " resume ", shell_word(run.folder.string())));
    return;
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
  std::cout << logged_text(summary.evaluation.logged);
  if (summary.best_return) {
    progress.note(c10::str("best return ", with_decimals(*summary.best_return, 1), " at frame ",
                           with_commas(static_cast<double>(summary.best_frames)), ", kept as ",
                           kBestPolicyFile));
  }
  progress.note("saved " + (run.folder / kPolicyFile).string());
}

/// Runs `work` on each of the ranks that were launched.
void on_every_rank(c10::function_ref<void()> work) {
  catch_stop_signals();
  const auto ranks = as_input(launched_ranks);
  const CommunicatorScope together(*ranks);
  try {
    work();
  } catch (const std::exception&) {
    // Usually every rank has failed alike. Rank 0 then ends the job before the others repeat it.
    if (ranks->rank() > 0) std::this_thread::sleep_for(std::chrono::seconds(2));
    throw;
  }
}

void check_alone() {
  if (communicator().size() > 1)
    throw InputError(
        "A set of seeds or a sweep starts its own processes. Run it without mpirun, or launch each "
        "seed as its own job.");
}

void train_run(const Arguments& arguments) {
  const NewFolder claimed(arguments);
  const std::filesystem::path& folder = claimed.path();
  if (!arguments.seeds.empty()) {
    check_alone();
    return train_seeds(arguments, folder);
  }
  const Recipe recipe = build_new_recipe(
      arguments.registry, read_config(arguments.config, arguments.overrides), folder);
  if (communicator().rank() == 0) as_input([&] { RunFolder::check_unused(folder); });
  run_recipe(arguments, recipe, false);
}

void resume_run(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.folder, path = folder / kCheckpointFile;
  if (is_seed_set(folder) || is_sweep(folder)) {
    check_alone();
    return is_sweep(folder) ? resume_sweep(arguments) : resume_seeds(arguments);
  }
  if (!arguments.jobs.empty() || !arguments.devices.empty())
    throw InputError("--jobs and --devices apply only to a set of seeds or a sweep, and " +
                     folder.string() + " is not one.");
  Node document = read_run_config(folder, arguments.overrides);
  std::optional<Safetensors> checkpoint;
  if (exists(path)) checkpoint = as_input([&] { return kCheckpointFormat.load(path); });
  if (checkpoint) as_input([&] { check_same_ranks(*checkpoint); });
  run_recipe(arguments,
             build_recipe(arguments.registry, std::move(document), folder,
                          checkpoint ? &*checkpoint : nullptr),
             true);
}

}  // namespace

void train_command(const Arguments& arguments) {
  on_every_rank([&] { train_run(arguments); });
}

void resume_command(const Arguments& arguments) {
  on_every_rank([&] { resume_run(arguments); });
}

void sweep_command(const Arguments& arguments) {
  on_every_rank([&] {
    check_alone();
    start_sweep(arguments, NewFolder(arguments).path());
  });
}

void check_command(const Arguments& arguments) {
  const Recipe recipe =
      build_new_recipe(arguments.registry, read_config(arguments.config, arguments.overrides));
  for (const std::string& note : recipe.notes) std::cerr << "note: " << note << '\n';
  std::cout << to_yaml(recipe.resolved);
}

}  // namespace wick::detail
