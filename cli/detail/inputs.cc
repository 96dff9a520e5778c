#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep_plan.h>

#include <wick/config/detail/edition.h>
#include <wick/config/detail/spelling.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {

Node read_config(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return with_overrides(load_document(path), overrides);
}

Node read_saved_config(const std::filesystem::path& path,
                       const std::vector<std::string>& overrides) {
  return with_saved_edition(read_config(path, overrides));
}

Node read_run_config(const std::filesystem::path& folder,
                     const std::vector<std::string>& overrides) {
  if (is_seed_set(folder))
    throw InputError(folder.string() + " is a set of seeds. Name one of them, such as " +
                     (folder / "seed_1").string() + ".");
  if (is_sweep(folder)) {
    const SeedPlan first = SweepPlan::load(folder).set_of(0);
    throw InputError(
        folder.string() +
        " is a sweep. Its results.csv ranks the settings. Name a run of one, such as " +
        first.run_folder(first.seeds[0]).string() + ".");
  }
  if (!exists(folder / kConfigFile)) {
    throw InputError(folder.string() + " is not the folder of a run: it has no " + kConfigFile +
                     ".");
  }
  return read_saved_config(folder / kConfigFile, overrides);
}

std::string checked_output_format(const std::filesystem::path& out,
                                  const std::vector<std::string>& formats) {
  std::string format = lower_case(out.extension().string());
  if (std::ranges::count(formats, format) == 0) {
    const std::vector<std::string> others(formats.begin(), formats.end() - 1);
    throw InputError(c10::str("--out must end in ", c10::Join(", ", others), " or ", formats.back(),
                              ", found \"", out.string(), "\"."));
  }
  if (is_directory(out)) throw InputError("--out: " + out.string() + " is a folder. Name a file.");
  if (!is_directory(absolute(out).parent_path()))
    throw InputError("--out: there is no folder " + out.parent_path().string() +
                     ". Create it first.");
  return format;
}

}  // namespace wick::detail
