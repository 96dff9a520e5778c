#pragma once
// Starting or resuming a single run, for the program and for Wick's Python package.
#include <wick/cli/detail/commands.h>
#include <wick/config/detail/recipe.h>

namespace wick::detail {

/// The folder of a new run: --out, or else the first of runs/<recipe>, runs/<recipe>_2 and so on
/// that is free. Such a one is claimed at once, and given up again if nothing is written to it.
class NewFolder {
 public:
  explicit NewFolder(const Arguments& arguments);
  ~NewFolder();
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool claimed_, made_parent_;
};

Recipe recipe_to_start(const Arguments& arguments, const Node& document,
                       const std::filesystem::path& folder);
Recipe recipe_to_resume(const Arguments& arguments);

/// Trains, and shows how that goes. `on_log` also gets each row of the log.
Summary run_recipe(const Arguments& arguments, const Recipe& recipe, bool resume,
                   const std::function<void(const Metrics&)>& on_log = {});

}  // namespace wick::detail
