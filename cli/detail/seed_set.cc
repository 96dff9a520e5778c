#include <wick/cli/detail/seed_set.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_jobs.h>
#include <wick/cli/detail/seed_options.h>
#include <wick/config/detail/edition.h>
#include <wick/config/detail/recipe.h>
#include <wick/config/detail/resume_config.h>
#include <wick/config/detail/spelling.h>
#include <wick/core/detail/file_format.h>
#include <wick/trainers/detail/run_folder.h>

#include <algorithm>
#include <iostream>

namespace wick::detail {
namespace {

bool overrides_key(const Arguments& arguments, const std::string& key) {
  return std::ranges::any_of(arguments.overrides, [&](const std::string& assignment) {
    return assignment.substr(0, assignment.find_first_of(".=")) == key;
  });
}

/// The config of one seed, which stands for them all when the set is checked.
Node config_of_seed(const Arguments& arguments, const std::filesystem::path& file,
                    const SeedPlan& plan, int64_t seed) {
  if (overrides_key(arguments, "seed"))
    throw InputError("seed= cannot apply to a set, whose seeds come from --seeds. Remove it.");
  Node document = read_config(file, arguments.overrides);
  apply_override(document, c10::str("seed=", seed));
  if (!plan.devices.empty()) {
    const std::string where =
        arguments.devices.empty() ? (plan.folder / kSeedsFile).string() : "--devices";
    apply_override(document, "device=" + parse_devices(plan.devices, where)[0]);
  }
  return document;
}

struct SeedCheckpoint {
  int64_t seed;
  std::optional<Safetensors> contents;
};

/// That of the seed that has come furthest: changes that fit it fit the others too.
SeedCheckpoint leading_checkpoint(const SeedPlan& plan) {
  std::multimap<int64_t, int64_t, std::greater<>> by_frames;
  for (const int64_t seed : plan.seeds) by_frames.emplace(seed_logged_frames(plan, seed), seed);
  for (const auto& entry : by_frames) {
    const std::filesystem::path path = plan.run_folder(entry.second) / kCheckpointFile;
    try {
      if (exists(path)) return {entry.second, kCheckpointFormat.load(path)};
    } catch (const std::exception&) {
      continue;  // That seed will fail alone, and say why.
    }
  }
  return {plan.seeds[0], std::nullopt};
}

Node resumed_seeds_config(const Arguments& arguments, const SeedPlan& plan) {
  const SeedCheckpoint leader = leading_checkpoint(plan);
  const Node document = with_saved_edition(
      config_of_seed(arguments, plan.folder / kSeedsRecipeFile, plan, leader.seed));
  Node config =
      shared_by_seeds(build_recipe(arguments.registry, document, plan.run_folder(leader.seed),
                                   leader.contents ? &*leader.contents : nullptr)
                          .resolved);
  check_resumable(Config(document), config, plan.config);
  return config;
}

/// The caller holds the folder.
void run_seed_set(const Arguments& arguments, const SeedPlan& plan) {
  remove_seeds_summary(plan);
  plan.save();
  const SeedErrors errors = run_seed_jobs(plan);
  const size_t finished = report_seeds(plan, errors);
  const std::string again =
      c10::str(arguments.program, " resume ", shell_word(plan.folder.string()));
  if (finished + errors.size() < plan.seeds.size())
    std::cout << "stopped and saved. To go on: " << again << '\n' << std::flush;
  if (errors.empty()) return;
  std::vector<int64_t> failed;
  for (const auto& entry : errors) failed.push_back(entry.first);
  throw std::runtime_error(c10::str(failed.size() == 1 ? "Seed " : "Seeds ",
                                    c10::Join(", ", failed), " failed. To try again: ", again));
}

}  // namespace

void read_placement(const Arguments& arguments, SeedPlan& plan) {
  const bool sets_device = overrides_key(arguments, "device");
  if (sets_device && !arguments.devices.empty())
    throw InputError("device= and --devices both say where the seeds run. Keep one.");
  if (sets_device || !arguments.devices.empty()) {
    plan.devices = arguments.devices;
    plan.jobs.reset();  // It was chosen for other devices.
  }
  if (!arguments.jobs.empty()) plan.jobs = parse_count(arguments.jobs, "--jobs");
}

Node shared_by_seeds(Node resolved) {
  std::erase_if(resolved.children, [](const Node& entry) { return entry.key == "seed"; });
  return resolved;
}

void train_seeds(const Arguments& arguments, const std::filesystem::path& folder) {
  SeedPlan plan{.folder = folder, .seeds = parse_seeds(arguments.seeds, "--seeds")};
  read_placement(arguments, plan);
  const Node document = config_of_seed(arguments, arguments.config, plan, plan.seeds[0]);
  Recipe recipe = build_new_recipe(arguments.registry, document);
  for (const std::string& note : recipe.notes) std::cout << "note: " << note << '\n';
  plan.config = shared_by_seeds(recipe.resolved);
  recipe.trainer = nullptr;  // Each seed has its own.
  const RunFolder lock = as_input([&] {
    RunFolder::check_unused(folder);
    return RunFolder(folder);
  });
  as_input([&] { RunFolder::check_unused(folder); });  // Again, now that nobody else can write.
  run_seed_set(arguments, plan);
}

bool is_seed_set(const std::filesystem::path& folder) {
  return exists(folder / kSeedsFile) && !exists(folder / kConfigFile);
}

void resume_seeds(const Arguments& arguments) {
  const RunFolder lock = as_input([&] { return RunFolder(arguments.folder); });
  SeedPlan plan = SeedPlan::load(arguments.folder);
  read_placement(arguments, plan);
  plan.config = resumed_seeds_config(arguments, plan);
  run_seed_set(arguments, plan);
}

}  // namespace wick::detail
