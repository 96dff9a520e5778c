#include <wick/cli/detail/seed_process.h>

#include <wick/core/detail/file.h>
#include <wick/trainers/detail/run_folder.h>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>

namespace wick::detail {
namespace {

/// Its own path gives a child the right name. Once a build has replaced the file, only the link
/// still leads to this program.
std::filesystem::path this_program() {
  const std::filesystem::path link = "/proc/self/exe";
  std::error_code gone;
  const std::filesystem::path path = read_symlink(link, gone);
  return equivalent(path, link, gone) ? path : link;
}

/// Its paths are absolute, so that none can be taken for an option.
std::vector<std::string> seed_command(const std::filesystem::path& program, const SeedPlan& plan,
                                      int64_t seed, const std::string& device) {
  const std::filesystem::path run = absolute(plan.run_folder(seed));
  if (!exists(run / kConfigFile)) {
    const std::string recipe = absolute(plan.folder / kSeedsRecipeFile).string();
    return {program.string(),   "train", recipe,      c10::str("seed=", seed),
            "device=" + device, "--out", run.string()};
  }
  std::vector<std::string> words = {program.string(), "resume", run.string(), "device=" + device};
  std::ranges::copy(plan.changes_for(seed), std::back_inserter(words));
  return words;
}

/// The last lines of a file, from no earlier than byte `start`.
std::string log_tail(const std::filesystem::path& path, int64_t start) {
  constexpr int64_t kTailBytes = 1 << 16;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  file.seekg(std::max<int64_t>(start, size - kTailBytes));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace

SeedProcess::SeedProcess(const SeedPlan& plan, int64_t seed, const std::string& device)
    : seed_(seed), program_(this_program()), log_(plan.log_file(seed)) {
  const Descriptor output(open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (output.get() < 0) throw_file_error("write", log_);
  log_start_ = lseek(output.get(), 0, SEEK_END);
  child_.emplace(
      ChildOptions{.arguments = seed_command(program_, plan, seed, device),
                   .descriptors = {{STDOUT_FILENO, output.get()}, {STDERR_FILENO, output.get()}}});
}

void SeedProcess::stop() {
  // Not SIGTERM: a scheduler sends that to every process, and a second would end the run unsaved.
  if (!std::exchange(stopping_, true)) child_->signal(SIGINT);
}

bool SeedProcess::has_ended() const { return child_->wait_for().has_value(); }

std::string SeedProcess::error() const {
  const ExitStatus status = child_->wait();
  // A run that is stopped in its first moment has not yet begun to catch the signals.
  const bool by_stop =
      status.signal == SIGINT || status.signal == SIGTERM || status.signal == SIGHUP;
  if (status.ok() || (stopping_ && by_stop)) return {};
  const std::string marker = "\n" + program_.filename().string() + ": ";
  std::string text = "\n" + log_tail(log_, log_start_);
  text.erase(text.find_last_not_of('\n') + 1);
  const size_t at = text.rfind(marker);
  if (status.signal != 0 || at == std::string::npos) return "The process " + status.str() + ".";
  return text.substr(at + marker.size());
}

std::vector<std::string> SeedProcess::warnings() const {
  std::ifstream file(log_, std::ios::binary);
  file.seekg(log_start_);
  std::vector<std::string> found;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("warning: ")) found.push_back(line);
  }
  return found;
}

}  // namespace wick::detail
