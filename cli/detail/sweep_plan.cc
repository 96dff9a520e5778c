#include <wick/cli/detail/sweep_plan.h>

#include <wick/core/detail/file.h>
#include <wick/trainers/detail/run_folder.h>

#include <c10/util/StringUtil.h>
#include <nlohmann/json.hpp>

#include <fstream>

namespace wick::detail {
namespace {

constexpr const char* kSweepFile = "sweep.json";
constexpr int64_t kSweepFormatVersion = 1;

SweepPlan sweep_from_json(const std::filesystem::path& folder, const nlohmann::json& file) {
  if (file.at("version") > kSweepFormatVersion) {
    throw InputError(c10::str((folder / kSweepFile).string(), " has format version ",
                              file.at("version"), ", and this Wick reads up to version ",
                              kSweepFormatVersion, ". Use a newer Wick."));
  }
  SweepPlan plan{.folder = folder,
                 .keys = file.at("keys"),
                 .seeds = file.at("seeds"),
                 .stops_early = file.at("stops_early"),
                 .devices = file.at("devices")};
  if (file.contains("jobs")) plan.jobs = std::max<int64_t>(file.at("jobs").get<int64_t>(), 1);
  for (const nlohmann::json& setting : file.at("settings"))
    plan.settings.push_back({setting.at("values"), setting.at("config")});
  return plan;
}

}  // namespace

SweepPlan SweepPlan::load(const std::filesystem::path& folder) {
  const auto damaged = [&] {
    return InputError((folder / kSweepFile).string() + " is damaged. Restore it from a copy.");
  };
  try {
    SweepPlan plan =
        sweep_from_json(folder, nlohmann::json::parse(std::ifstream(folder / kSweepFile)));
    const auto is_whole = [&](const Setting& each) {
      return each.values.size() == plan.keys.size();
    };
    if (plan.seeds.empty() || plan.settings.empty() ||
        !std::ranges::all_of(plan.settings, is_whole))
      throw damaged();
    return plan;
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
}

void SweepPlan::save() const {
  nlohmann::ordered_json file = {{"version", kSweepFormatVersion},
                                 {"keys", keys},
                                 {"seeds", seeds},
                                 {"stops_early", stops_early},
                                 {"devices", devices}};
  if (jobs) file["jobs"] = *jobs;
  for (const Setting& setting : settings)
    file["settings"].push_back({{"values", setting.values}, {"config", setting.config}});
  write_file(folder / kSweepFile,
             file.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

std::string SweepPlan::name_of(size_t setting) const {
  const std::string number = std::to_string(setting + 1), last = std::to_string(settings.size());
  return "setting_" + std::string(last.size() - number.size(), '0') + number;
}

std::string SweepPlan::overrides_of(size_t setting) const {
  std::vector<std::string> words;
  for (size_t i = 0; i < keys.size(); ++i)
    words.push_back(keys[i] + "=" + settings[setting].values[i]);
  return c10::Join(" ", words);
}

SeedPlan SweepPlan::set_of(size_t setting) const {
  return {folder / name_of(setting), seeds, jobs, devices,
          parse_document(settings.at(setting).config, (folder / kSweepFile).string())};
}

bool is_sweep(const std::filesystem::path& folder) {
  return exists(folder / kSweepFile) && !exists(folder / kConfigFile) &&
         !exists(folder / kSeedsFile);
}

}  // namespace wick::detail
