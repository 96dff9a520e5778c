#include <wick/cli/detail/sweep.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep_results.h>
#include <wick/cli/detail/sweep_settings.h>
#include <wick/config/detail/spelling.h>
#include <wick/trainers/detail/run_folder.h>

#include <iostream>

namespace wick::detail {
namespace {

/// The caller holds the folder.
void run_sweep(const Arguments& arguments, const SweepPlan& plan) {
  plan.save();
  remove_sweep_results(plan);
  std::cout << plan.settings.size() << " settings × " << plan.seeds.size()
            << (plan.seeds.size() == 1 ? " seed" : " seeds") << ", into " << plan.folder.string()
            << '\n'
            << std::flush;
  const auto outcomes = run_sweep_jobs(plan);
  const std::string again =
      c10::str(arguments.program, " resume ", shell_word(plan.folder.string()));
  if (!outcomes) {
    std::cout << "stopped and saved. To go on: " << again << '\n' << std::flush;
  } else if (!report_sweep(plan, *outcomes)) {
    throw std::runtime_error("No setting finished. To try the failed ones again: " + again);
  }
}

}  // namespace

void start_sweep(const Arguments& arguments, const std::filesystem::path& folder) {
  as_input([&] { RunFolder::check_unused(folder); });
  const SweepPlan plan = as_input([&] { return plan_sweep(arguments, folder); });
  const RunFolder lock = as_input([&] { return RunFolder(folder); });
  as_input([&] { RunFolder::check_unused(folder); });  // Again, now that nobody else can write.
  run_sweep(arguments, plan);
}

void resume_sweep(const Arguments& arguments) {
  if (!arguments.overrides.empty())
    throw InputError(
        "A sweep resumes with the settings that it began with, so that they compare. "
        "Remove \"" +
        arguments.overrides[0] + "\", or start another sweep.");
  const RunFolder lock = as_input([&] { return RunFolder(arguments.folder); });
  SweepPlan plan = SweepPlan::load(arguments.folder);
  SeedPlan placement = plan.set_of(0);
  read_placement(arguments, placement);
  plan.jobs = placement.jobs;
  plan.devices = placement.devices;
  run_sweep(arguments, plan);
}

}  // namespace wick::detail
