#include <wick/trainers/detail/run_folder.h>

#include <wick/core/detail/file.h>
#include <wick/report/detail/chart.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

namespace wick::detail {
namespace {

constexpr const char* kLockFile = ".lock";

/// A file system that has no locks is used without one.
void take_lock(const Descriptor& file, const std::filesystem::path& folder) {
  TORCH_CHECK_VALUE(flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
                    "Another process is writing to ", folder.string(),
                    ". Stop it first, or choose another folder.");
}

bool is_file_at(const Descriptor& file, const std::filesystem::path& path) {
  struct stat opened = {}, named = {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

Descriptor lock_file_in(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kLockFile;
  // Its last holder may remove the file between the opening and the locking.
  for (int tries = 1;; ++tries) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (file.get() < 0) throw_file_error("write", path);
    take_lock(file, folder);
    if (is_file_at(file, path) || tries == 10) return file;  // Some mounts have no stable inodes.
  }
}

void create_folders(const std::filesystem::path& path) {
  std::error_code error;
  create_directories(path, error);
  if (error) throw std::system_error(error, "Could not create " + path.string());
}

double seconds_in(const Metrics& row) {
  const auto found = row.find("seconds");
  return found == row.end() ? 0 : found->second;
}

}  // namespace

void RunFolder::check_unused(const std::filesystem::path& path) {
  std::filesystem::path nearest = absolute(path);
  while (!exists(nearest)) nearest = nearest.parent_path();
  TORCH_CHECK_VALUE(is_directory(nearest), path.string(), " cannot be a run's folder, because ",
                    nearest.string(), " already exists and is a file.");
  if (!exists(path)) return;
  // A run that was killed in its first moment leaves only its lock and its unfinished config.
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    const std::string name = entry.path().filename().string();
    TORCH_CHECK_VALUE(name == kLockFile || name == std::string(kConfigFile) + ".tmp", path.string(),
                      " already exists and is not an empty folder. A run never overwrites one: "
                      "choose another, or resume it.");
  }
}

std::filesystem::path RunFolder::claim_new_folder(const std::filesystem::path& base) {
  if (base.has_parent_path()) create_folders(base.parent_path());
  std::filesystem::path folder = base;
  for (int n = 2; mkdir(folder.c_str(), 0777) != 0; ++n) {
    if (errno != EEXIST) throw_file_error("create", folder);
    folder = base.string() + "_" + std::to_string(n);
  }
  return folder;
}

// NFS shares only the lock of a file that is open for writing. The first release locks only the
// folder. Both locks end with the process, so a file that a kill leaves behind holds nobody up.
RunFolder::RunFolder(std::filesystem::path path) : path_(std::move(path)) {
  create_folders(path_);
  folder_lock_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder_lock_.get() < 0) throw_file_error("open", path_);
  take_lock(folder_lock_, path_);
  file_lock_ = lock_file_in(path_);
}

RunFolder::~RunFolder() { unlinkat(folder_lock_.get(), kLockFile, 0); }

void RunFolder::begin(const std::string& config, int64_t rows) {
  // An old log may be refused, so it goes first. A new one must not be there without its config.
  if (rows > 0) metrics_.emplace(path_ / kMetricsFile, rows);
  if (!config.empty()) write_file(path_ / kConfigFile, config);
  if (rows <= 0) metrics_.emplace(path_ / kMetricsFile, 0);
  std::filesystem::remove(path_ / kSummaryFile);  // It is there only once a run has finished.

  events_.emplace(path_);
  double trained = 0;
  read_metrics_csv(path_ / kMetricsFile, [&](const Metrics& row) { trained = seconds_in(row); });
  read_metrics_csv(path_ / kMetricsFile, [&](const Metrics& row) {
    if (row.contains("frames")) show(row, trained - seconds_in(row));
  });
}

void RunFolder::log(const Metrics& row) {
  metrics_->append(row);
  show(row, 0);
}

void RunFolder::show(const Metrics& row, double seconds_ago) {
  events_->append(row, seconds_ago);
  training_.add(row);
  evaluation_.add(row);
}

void RunFolder::sync() {
  metrics_->sync();
  draw_curve();
}

void RunFolder::draw_curve() const {
  Chart chart{.title = canonical(path_).filename().string(),
              .y_label = "return",
              .if_empty = "No episode has finished yet."};
  const auto add = [&](const LearningCurve& curve, const char* note, bool dots) {
    if (curve.empty()) return;
    chart.series.push_back(
        {.label = curve.metric(), .note = note, .points = spread_across({&curve}), .dots = dots});
  };
  add(training_, "mean of training episodes", false);
  add(evaluation_, "mean of evaluation episodes", true);
  write_file(path_ / "curve.svg", chart_svg(chart));
}

void RunFolder::write_summary(const Summary& summary) const {
  draw_curve();
  nlohmann::ordered_json json = {{"frames", summary.frames},
                                 {"updates", summary.updates},
                                 {"train_seconds", summary.train_seconds},
                                 {"frames_per_second", summary.frames_per_second()},
                                 {"eval_episodes", summary.evaluation.episodes},
                                 {"eval_return_mean", summary.evaluation.return_mean},
                                 {"eval_return_std", summary.evaluation.return_std},
                                 {"ended_early", summary.ended_early},
                                 {"ranks", summary.ranks}};
  if (summary.evaluation.cut > 0) json["eval_episodes_cut"] = summary.evaluation.cut;
  if (!summary.evaluation.logged.empty()) json["eval_logged"] = summary.evaluation.logged;
  if (summary.best_return) {
    json["best_return"] = *summary.best_return;
    json["best_frames"] = summary.best_frames;
  }
  write_file(path_ / kSummaryFile,
             json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace wick::detail
