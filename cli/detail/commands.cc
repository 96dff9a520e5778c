#include <wick/cli/detail/commands.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/one_run.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep.h>
#include <wick/distributed/mpi.h>
#include <wick/trainers/detail/signals.h>

#include <thread>

namespace wick::detail {
namespace {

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
  const Node document = read_config(arguments.config, arguments.overrides);
  run_recipe(arguments, recipe_to_start(arguments, document, folder), false);
}

void resume_run(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.folder;
  if (is_seed_set(folder) || is_sweep(folder)) {
    check_alone();
    return is_sweep(folder) ? resume_sweep(arguments) : resume_seeds(arguments);
  }
  if (!arguments.jobs.empty() || !arguments.devices.empty())
    throw InputError("--jobs and --devices apply only to a set of seeds or a sweep, and " +
                     folder.string() + " is not one.");
  run_recipe(arguments, recipe_to_resume(arguments), true);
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
