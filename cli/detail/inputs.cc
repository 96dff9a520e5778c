#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep_plan.h>

#include <wick/config/detail/edition.h>
#include <wick/config/detail/spelling.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {

std::string config_or_recipe(const std::string& name) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (name.empty() || fs::path(name).has_parent_path() || fs::is_regular_file(name, unknown))
    return name;
  const char* given = std::getenv("WICK_RECIPES");
  const fs::path prefix = fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  const fs::path folder = given ? given : prefix / "share/wick/configs";
  std::vector<std::string> names;
  for (const fs::directory_entry& recipe : fs::directory_iterator(folder, unknown)) {
    if (recipe.path().stem() == name || recipe.path().filename() == name) return recipe.path();
    names.push_back(recipe.path().stem());
  }
  if (names.empty() || fs::path(name).has_extension() || fs::exists(name, unknown)) return name;
  const std::optional<std::string> guess = nearest_name(name, names, true);
  throw InputError(c10::str("\"", name, "\" is neither a file nor a recipe. ",
                            guess ? "Did you mean \"" + *guess + "\"? " : "", "The recipes are in ",
                            folder.string(), "."));
}

Node read_config(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return with_overrides(load_document(path), overrides);
}

Node read_saved_config(const std::filesystem::path& path,
                       const std::vector<std::string>& overrides) {
  return with_saved_edition(read_config(path, overrides));
}

Node read_run_config(const std::filesystem::path& folder,
                     const std::vector<std::string>& overrides) {
  if (is_seed_set(folder)) {
    const SeedPlan set = SeedPlan::load(folder);
    throw InputError(folder.string() + " is a set of seeds. Name one of them, such as " +
                     set.run_folder(set.seeds[0]).string() + ".");
  }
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
