#include <wick/cli/detail/seed_plan.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_options.h>
#include <wick/config/config.h>
#include <wick/core/detail/file.h>

#include <c10/util/StringUtil.h>

namespace wick::detail {
namespace {

constexpr int64_t kSeedsFormatVersion = 1;

}  // namespace

SeedPlan SeedPlan::load(const std::filesystem::path& folder) {
  const std::string path = (folder / kSeedsFile).string();
  const Config file(load_document(path));
  int64_t version = 0;
  file.read("version", version);
  if (version == 0)
    throw InputError(path + " is damaged: it has lost its version. Restore it from a copy.");
  if (version > kSeedsFormatVersion) {
    throw InputError(c10::str(path, " has format version ", version,
                              ", and this Wick reads up to version ", kSeedsFormatVersion,
                              ". Use a newer Wick."));
  }
  SeedPlan plan{.folder = folder, .config = read_saved_config(folder / kSeedsRecipeFile, {})};
  std::string list;
  file.read("seeds", list);
  file.read("jobs", plan.jobs);
  file.read("devices", plan.devices);
  file.finish();
  plan.seeds = parse_seeds(list, path);
  return plan;
}

void SeedPlan::save() const {
  Node file;
  const auto add = [&](const char* key, const std::string& text) {
    file[key] = {.kind = Node::Kind::kScalar, .key = key, .text = text};
  };
  add("version", std::to_string(kSeedsFormatVersion));
  add("seeds", c10::Join(",", seeds));
  if (jobs) add("jobs", std::to_string(*jobs));
  if (!devices.empty()) add("devices", devices);
  write_file(folder / kSeedsRecipeFile, to_yaml(config));
  write_file(folder / kSeedsFile, to_yaml(file));  // Last, because it makes the folder a set.
}

std::filesystem::path SeedPlan::run_folder(int64_t seed) const {
  return folder / ("seed_" + std::to_string(seed));
}

std::filesystem::path SeedPlan::log_file(int64_t seed) const {
  return run_folder(seed).string() + ".log";
}

std::vector<std::string> SeedPlan::changes_for(int64_t seed) const {
  const Node own = read_run_config(run_folder(seed), {});
  std::vector<std::string> changes;
  for (const Node& entry : config.children) {
    if (entry.key == "device") continue;  // A seed is given one each time that it starts.
    const Node* was = own.find(entry.key);
    const std::string value = comparable_yaml(entry);
    if (!was || comparable_yaml(*was) != value) changes.push_back(c10::str(entry.key, "=", value));
  }
  return changes;
}

}  // namespace wick::detail
