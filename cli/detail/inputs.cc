#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_set.h>

#include <wick/config/detail/edition.h>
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
  if (!exists(folder / kConfigFile)) {
    throw InputError(folder.string() + " is not the folder of a run: it has no " + kConfigFile +
                     ".");
  }
  return read_saved_config(folder / kConfigFile, overrides);
}

}  // namespace wick::detail
