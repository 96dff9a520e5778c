#pragma once
// Reading the files that a command names.
#include <wick/config/detail/document.h>

#include <c10/util/Exception.h>

namespace wick::detail {

/// The file of the recipe of this name, unless it is a path. The recipes are in $WICK_RECIPES, or
/// else where they were installed with the program.
std::string config_or_recipe(const std::string& name);

Node read_config(const std::filesystem::path& path, const std::vector<std::string>& overrides);
/// The same for one that Wick wrote, which keeps its edition.
Node read_saved_config(const std::filesystem::path& path,
                       const std::vector<std::string>& overrides);
Node read_run_config(const std::filesystem::path& folder,
                     const std::vector<std::string>& overrides);

/// The ending of the file that --out names, in lower case. Throws unless it is one of `formats`,
/// and the file's folder is there.
std::string checked_output_format(const std::filesystem::path& out,
                                  const std::vector<std::string>& formats);

/// Runs `read`, in which the library's errors are about files or devices that the user named.
template <class Read>
auto as_input(Read read) {
  try {
    return read();
  } catch (const c10::ValueError& error) {
    throw InputError(error.msg());
  }
}

}  // namespace wick::detail
