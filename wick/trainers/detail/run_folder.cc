#include <wick/trainers/detail/run_folder.h>

#include <wick/core/detail/file.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

namespace wick::detail {

void RunFolder::check_unused(const std::filesystem::path& path) {
  std::filesystem::path nearest = absolute(path);
  while (!exists(nearest)) nearest = nearest.parent_path();
  TORCH_CHECK_VALUE(is_directory(nearest), path.string(), " cannot be a run's folder, because ",
                    nearest.string(), " already exists and is a file.");
  if (!exists(path)) return;
  // A run that was killed in its first moment leaves only its unfinished config.
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    TORCH_CHECK_VALUE(entry.path().filename() == std::string(kConfigFile) + ".tmp", path.string(),
                      " already exists and is not an empty folder. A run never overwrites one: "
                      "choose another, or resume it.");
  }
}

// The lock is on the folder itself, so it leaves no file behind and ends with the process.
RunFolder::RunFolder(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  create_directories(path_, error);
  if (error) throw std::system_error(error, "Could not create " + path_.string());
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0) throw_file_error("open", path_);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    TORCH_CHECK_VALUE(false, "Another process is writing to ", path_.string(),
                      ". Stop it first, or choose another folder.");
  }
}

RunFolder::~RunFolder() { close(lock_); }

void RunFolder::begin(const std::string& config, int64_t rows) {
  if (!config.empty()) write_file(path_ / kConfigFile, config);
  metrics_.emplace(path_ / "metrics.csv", rows);
  std::filesystem::remove(path_ / "summary.json");  // It is there only once a run has finished.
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
