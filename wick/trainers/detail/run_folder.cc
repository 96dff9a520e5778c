#include <wick/trainers/detail/run_folder.h>

#include <wick/core/detail/file.h>

#include <nlohmann/json.hpp>

namespace wick::detail {
namespace {

std::filesystem::path created(std::filesystem::path path) {
  RunFolder::check_unused(path);
  std::error_code error;
  create_directories(path, error);
  if (error) throw std::system_error(error, "Could not create " + path.string());
  return path;
}

}  // namespace

void RunFolder::check_unused(const std::filesystem::path& path) {
  TORCH_CHECK_VALUE(
      !exists(path) || (is_directory(path) && is_empty(path)), path.string(),
      " already exists and is not an empty folder. A run never overwrites one: choose another.");
  std::filesystem::path parent = absolute(path);
  while (!exists(parent)) parent = parent.parent_path();
  TORCH_CHECK_VALUE(is_directory(parent), path.string(), " cannot be made, because ",
                    parent.string(), " is a file.");
}

RunFolder::RunFolder(std::filesystem::path path, const std::string& config)
    : path_(created(std::move(path))), metrics_(path_ / "metrics.csv") {
  if (!config.empty()) write_file(path_ / "config.yaml", config);
}

void RunFolder::write_summary(const Summary& summary) const {
  const nlohmann::ordered_json json = {{"frames", summary.frames},
                                       {"updates", summary.updates},
                                       {"train_seconds", summary.train_seconds},
                                       {"frames_per_second", summary.frames_per_second()},
                                       {"eval_episodes", summary.evaluation.episodes},
                                       {"eval_return_mean", summary.evaluation.return_mean},
                                       {"eval_return_std", summary.evaluation.return_std}};
  write_file(path_ / "summary.json", json.dump(2) + '\n');
}

}  // namespace wick::detail
